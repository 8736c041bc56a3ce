"""Signs in the last few turns that the model wants a result as it is."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from headroom.proxy.history import History, Shown, ToolResult
from headroom.text import clients, envelopes
from headroom.text.clients import ToolCall, file_name

_RECENT = 30  # results
_RERUN_REACH = 200  # results
_OPENING = 200  # characters of an edit's result, which say how it went
# Failed to edit, 0 occurrences found
_EDIT_FAILURE = re.compile(r"(?i)(?<![\w/.-])(?:failed|error:|not found|could not|no match|no replacement|invalid)\b")
# File has not been read yet. (An edit that was never tried cannot have missed because of a view.)
_NOT_TRIED = re.compile(
    r"(?i)has not been read|modified since|must read (?:the )?file|apply_patch: (?:command )?not found"
)
_SAMPLE_CHARS = 20_000
_COMMENT_FIELDS = ("description", "yield_time_ms", "max_output_tokens", "timeout")


def follows_failed_edit(call: ToolCall, history: History) -> bool:
    """Whether this is the first read of a file since an edit to it failed."""
    files = set(map(file_name, clients.describe(call).reads))
    for shown in _before(call, history, _RECENT):
        if not files:
            break
        earlier = clients.describe(shown.result.call)
        if not earlier.reads and not earlier.edits:
            continue
        if files.intersection(map(file_name, earlier.edits)) and _failed(shown):
            return True
        touched = files.intersection(map(file_name, (*earlier.reads, *earlier.edits)))
        if touched and not _is_header(shown):
            files -= touched
    return False


def run_before(call: ToolCall, history: History) -> Shown | None:
    """The last result of the same call."""
    action = clients.describe(call)
    if not call.name or (action.role == "shell" and not action.command):  # polling a command that still runs
        return None
    question = _question(call)
    for shown in _before(call, history, _RERUN_REACH):
        other = shown.result.call
        is_like = other.name == call.name and question.items() <= other.input.items()
        if is_like and _question(other) == question and not _is_header(shown):
            return shown
    return None


def asks_again(result: ToolResult, earlier: Shown, history: History) -> bool:
    """Whether the model repeats a recent call although it has edited nothing, and gets much the same output."""
    since = list(takewhile(lambda shown: shown is not earlier, _before(result.call, history, _RECENT)))
    if len(since) == _RECENT or any(clients.describe(shown.result.call).edits for shown in since):
        return False
    new = _pieces(result.text)
    return 2 * len(new & _pieces(earlier.result.text)) >= len(new)


def _before(call: ToolCall, history: History, most: int) -> Iterator[Shown]:
    """Newest first. Where results are folded, calls stand alone, so the walk has a bound of its own."""
    entries = islice(reversed(history.entries), 3 * most)
    return islice((each for each in entries if isinstance(each, Shown) and each.result.call is not call), most)


def _is_header(shown: Shown) -> bool:
    """Codex sends its status in a block of its own."""
    return len(shown.result.text) < _OPENING and not envelopes.unwrap(shown.result.text).body


def _pieces(text: str) -> set[str]:
    """Lines, or the records of JSON on one line."""
    return set(filter(None, envelopes.unwrap(text).body[:_SAMPLE_CHARS].replace("{", "\n").split("\n")))


def _question(call: ToolCall) -> dict[str, object]:
    return {name: value for name, value in call.input.items() if name not in _COMMENT_FIELDS}


def _failed(edit: Shown) -> bool:
    envelope = envelopes.unwrap(edit.result.text)
    opening = envelope.body[:_OPENING]
    # "Success" says that a patch applied, whatever the commands after it did.
    if opening.startswith("Success") or _NOT_TRIED.search(opening):
        return False
    return edit.result.is_error or envelope.failed or bool(_EDIT_FAILURE.search(opening))
