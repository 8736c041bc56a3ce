"""What clients write into a history in their own words, as far as its rewriting depends on it."""

import re

from headroom import jsontext
from headroom.text import clients, envelopes
from headroom.text.clients import ToolCall

# File unchanged since last read. The content from the earlier Read tool_result in this conversation is still current
# Wasted call — file unchanged since your last Read. Refer to that earlier tool_result instead.
_UNCHANGED = re.compile(r"(?i)\bunchanged since (?:\w+ )?last read\b")
_LONGEST_NOTE = 600  # characters
# The user doesn't want to proceed with this tool use. ... To tell you how to proceed, the user said:
# The user rejected permission to use this specific tool call with the following feedback:
_FROM_USER = re.compile(r"(?i)\b(?:the user|user has) (?:said|doesn't|rejected|denied|declined|answered|approved)\b")
# AGENTS.md, CLAUDE.local.md, IMPLEMENTATION_PLAN.md, .claude/plans/quiet-otter.md, .cursor/rules/style.mdc
_INSTRUCTIONS = re.compile(
    r"(?i)(?:(?<![a-z])(?:skill|agents|claude|gemini|plans?|instructions)(?:[._-]\w{1,40})?"
    r"|[/\\](?:plans|skills|rules|commands|agents)[/\\].{1,200})\.mdc?$"
)
# Your task is to create a detailed summary of the conversation so far
_COMPACTION = re.compile(r"(?i)create a detailed summary of|context checkpoint compaction")
# ... [Tool output collapsed from previous turn: 18211 bytes omitted to conserve memory] ...
_CUT_LATER = re.compile(r"\n\.\.\. \[Tool output collapsed [^\]\n]*\][. ]*\Z")
# No response requested., (no content) or [The previous response was interrupted before it completed.]
_NO_REPLY = re.compile(r"No response requested\.|API Error.*|\(.*\)|\[.*\]|")
# A reminder in words can carry what the user typed while a tool ran. One that is a lone element is a figure:
# <system-reminder>\n<total_tokens>150000 tokens left</total_tokens>\n</system-reminder>
_WORDED_REMINDER = re.compile(r"<system-reminder>(?!\s*<(\w+)>[^<]*</\1>\s*</system-reminder>)")
# \n<system-reminder>one</system-reminder>\n<system-reminder>another</system-reminder>, and nothing else
_ONLY_REMINDERS = re.compile(r"(?s)(?>\s*<system-reminder>.*?</system-reminder>)++\s*")


def says_unchanged(text: str) -> bool:
    """Whether the client answers a read by pointing at an earlier one."""
    return len(text) <= _LONGEST_NOTE and bool(_UNCHANGED.search(text))


def was_cut_later(text: str) -> bool:
    """Whether this is the start of a result that the client once sent whole."""
    return bool(_CUT_LATER.search(text[-_LONGEST_NOTE:]))


def stands_for_reply(text: str) -> bool:
    """Whether a text in the model's turn may be the client's own, put where no reply came."""
    return bool(_NO_REPLY.fullmatch(text.strip()))


def closing_words(text: str) -> str:
    """The client's reminders at the end of a result, if any is in words. They stay below its stub."""
    tail = envelopes.unwrap(text).tail if _ends_in_reminder(text) else ""
    return tail if _ONLY_REMINDERS.fullmatch(tail) and _WORDED_REMINDER.search(tail) else ""


def instructs(call: ToolCall, text: str) -> bool:
    """Whether a result tells the model what to do: a skill, a plan, a report, or the user's own words."""
    if _FROM_USER.search(text, 0, _LONGEST_NOTE):
        return True
    if _ends_in_reminder(text) and _WORDED_REMINDER.search(text, 0, len(text) - len(closing_words(text))):
        return True
    action = clients.describe(call)
    paths = jsontext.strings(dict(call.input)) if action.role == "read" else action.reads
    return action.role == "instructions" or any(map(_INSTRUCTIONS.search, paths))


def _ends_in_reminder(text: str) -> bool:
    return text[-_LONGEST_NOTE:].rstrip().endswith("</system-reminder>")


def asks_for_summary(prompts: list[str]) -> bool:
    """Whether a turn is the client's compaction. Through a gateway, no header says so."""
    return any(map(_COMPACTION.search, prompts[-1:]))
