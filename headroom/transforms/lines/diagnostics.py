"""Hides compiler and linter messages that repeat an earlier one, and lists where they point."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from headroom.transforms.lines import shapes
from headroom.transforms.lines.fold import Fold

_PLACE = r"((?:[A-Za-z]:)?[^\s:(]++)[:(]\[?(\d+)(?:[:,]\d+)?[)\]]?"
LOCATED = re.compile(rf"(?:\[[A-Z]+\] )?(?=[^\s:(]*\.[A-Za-z]){_PLACE}(?::| -)? (\S.*)")
_POINTER = re.compile(rf" *(?:-->|┌─|╭─\[) ?{_PLACE}")
_HINT = re.compile(r"\.[A-Za-z]{1,6}[:(]\[?\d")
_BODY = re.compile(r"\s|\d+ +[|+-]|\d+ |\.\.\.|(?:help|note): ")
_SOURCE = re.compile(r"\s*(?:\d+ |[-+] )")
_NUMBERED_SOURCE = re.compile(r" *\d+ (?!(?:errors?|warnings?|problems?|failed|passed)\b)")
_NOT_WORDS = re.compile(r"[\W\d]+")
_QUOTED = re.compile(r"[`'‘\"][^`'’\"]*[`'’\"]")
_SHOWN_WHOLE = 3  # messages that differ only in a quoted name


@dataclass(frozen=True)
class _Message:
    lines: range
    head: int  # how many lines state the message and its place
    place: str
    text: str


def hide_repeated_messages(fold: Fold, text: str) -> set[int]:
    """Returns the lines of all messages."""
    if not _HINT.search(text[:100_000]) and not _HINT.search(text[-100_000:]):
        return set()
    messages = list(_messages(fold.lines))
    keys = [(message.text, _remarks(fold.lines, message)) for message in messages]
    totals = Counter(keys)
    seen: set[tuple[str, str]] = set()
    alike: Counter[str] = Counter()
    for message, key in zip(messages, keys, strict=True):
        fold.settled.update(message.lines)
        kind = _QUOTED.sub("", message.text)
        if key in seen and totals[key] >= 4:
            fold.hide(message.lines, "")
            fold.hide(message.lines[:1], f"more of {shapes.clipped(message.text, 70)}")
            fold.values[message.lines[0]] = message.place
        elif alike[kind] >= _SHOWN_WHOLE and not shapes.ALARM.search(message.text):
            fold.hide(message.lines[message.head :], "of source and notes")
        seen.add(key)
        alike[kind] += 1
    return {number for message in messages for number in message.lines}


def _messages(lines: list[str]) -> Iterator[_Message]:
    """A message opens with its place, or has it on the next line. What is indented below belongs to it."""
    number = 0
    while number < len(lines):
        line = lines[number][: shapes.WIDTH].rstrip()
        if found := LOCATED.match(line):
            head, text = 1, lines[number][found.start(3) :].rstrip()
        elif line and number + 1 < len(lines) and (found := _POINTER.match(lines[number + 1], 0, shapes.WIDTH)):
            head, text = 2, line
        else:
            number += 1
            continue
        stop = number + head
        if stop + 1 < len(lines) and not lines[stop].strip() and _NUMBERED_SOURCE.match(lines[stop + 1]):
            stop += 1
        while stop < len(lines) and lines[stop].strip() and _BODY.match(lines[stop]):
            stop += 1
        if " " in text and not text.startswith("in "):  # those are the frames and the end of a traceback
            yield _Message(range(number, stop), head, f"{found[1]}:{found[2]}", text)
        number = stop


def _remarks(lines: list[str], message: _Message) -> str:
    """What the tool says below the message, without the source that it quotes."""
    body = (lines[number] for number in message.lines[message.head :])
    return _NOT_WORDS.sub("", "".join(line for line in body if not _SOURCE.match(line)))
