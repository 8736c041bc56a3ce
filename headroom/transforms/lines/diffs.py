"""Diffs: changed lines stay, except in lock files and generated files."""

import re
from collections.abc import Iterator
from itertools import pairwise

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import gap, note
from headroom.transforms.lines.asked import asked_lines
from headroom.transforms.lines.fold import Fold, rewrite_in_slices
from headroom.transforms.lines.terminal import without_codes

_DIFF = re.compile(r"\n(?:diff --git |@@ -\d+(?:,\d+)? \+\d|commit [0-9a-f]{40})")
_FILE = re.compile(r"diff --git a/(\S+) b/\1\r?$")
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_LOCK = re.compile(r"(?:\.lock|[-.]lock\.(?:json|yaml|hcl)|\.lockfile|shrinkwrap\.json|(?:^|/)go\.sum)$")
_GENERATED = re.compile(r"(?:\.min\.(?:js|css)|\.(?:js|css)\.map|\.pb\.(?:go|cc|h)|_pb2\.pyi?|\.g\.dart)$")
_GENERATED_NOTICE = re.compile(r"[ +]\W{1,4}(?:Code generated .* DO NOT EDIT|@generated\b)")
_CHECKSUM = re.compile(
    r"""[-+]\W*(?:integrity|resolved|resolution|checksum|url|sdist|file|hash|content-hash)["']?[ :=]"""
)
_PACKAGE = re.compile(r""".(?:\s*"?name"? ?[:=] |.*[{:]\s*$)""")
_SECTION = re.compile(r"(?i)dependencies|engines|funding|\bbin\b")
_VERSION = re.compile(r"""[-+]\s*"?version\b""")
_LONG_LOCK_CHANGE = 150  # changed lines; beyond this, only names and versions stay
_LONG_GENERATED_CHANGE = 40


class Diffs(Compressor):
    name = "diffs"

    def recognises(self, text: str) -> bool:
        return bool(_DIFF.search("\n" + without_codes(text[:30_000])))

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit:
            return None
        view = rewrite_in_slices(text, lambda part: _shorten(part, context))
        return View(view, omits=True) if len(view) < len(text) else None


def _shorten(text: str, context: Context) -> list[str]:
    fold = Fold(text.split("\n"))
    for path, hunks in _files(fold.lines):
        if path.rpartition("/")[2] in context.command:
            continue  # the model asked for this very file
        if _LOCK.search(path):
            _fold_lock(fold, hunks)
        elif _is_generated(path, [fold.lines[number] for number in hunks[:6]]) and len(hunks) > _LONG_GENERATED_CHANGE:
            _fold_generated(fold, hunks)
    if any(fold.kinds):
        fold.show(asked_lines(text, context))
    return _without_repeated_headers(fold.view(shortest=40))


def _files(lines: list[str]) -> Iterator[tuple[str, list[int]]]:
    """Each file with the lines of its hunks, which end where their headers say."""
    path, body, old, new = "", list[int](), 0, 0
    for number, line in enumerate(lines):
        if line.startswith("diff "):
            yield path, body
            path, body, old, new = line.split()[-1], [], 0, 0
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
            body.append(number)
        elif (old > 0 or new > 0) and line[:1] in " +-":
            old, new = old - (line[:1] != "+"), new - (line[:1] != "-")
            body.append(number)
    yield path, body


def _is_generated(path: str, opening: list[str]) -> bool:
    return bool(_GENERATED.search(path)) or any(_GENERATED_NOTICE.match(line, 0, 200) for line in opening)


def _fold_generated(fold: Fold, numbers: list[int]) -> None:
    kinds = {"+": "added to this generated file", "-": "removed"}
    for number in numbers:
        fold.kinds[number] = kinds.get(fold.lines[number][:1], "")


def _fold_lock(fold: Fold, hunks: list[int]) -> None:
    """What a reader wants from a lock file is which package went to which version."""
    lines = fold.lines
    fold.hide(hunks, "")
    changed = {n for n in hunks if lines[n][:1] in ("+", "-") and not _CHECKSUM.match(lines[n], 0, 200)}
    versions = {n for n in changed if _VERSION.match(lines[n], 0, 200)}
    wanted = versions if len(changed) > _LONG_LOCK_CHANGE and versions else changed
    fold.hide(changed, "changed")
    fold.hide((n for n in hunks if _CHECKSUM.match(lines[n], 0, 200)), "checksum or URL")
    package = -1
    for number in hunks:
        line = lines[number][:200]
        if line.startswith("@@") or (_PACKAGE.match(line) and not _SECTION.search(line)):
            package = number
        if number in wanted and not (len(changed) > _LONG_LOCK_CHANGE and "/go.mod h1:" in line):
            fold.show((package, number))


def _without_repeated_headers(lines: list[str]) -> list[str]:
    """Drops what only restates the line above it or the previous commit. One note at the top says what went."""
    dropped: set[int] = set()
    for number, line in enumerate(lines):
        if found := _FILE.match(line):
            header = [line.rstrip() for line in lines[number + 1 : number + 4]]
            if header[1:] == [f"--- a/{found[1]}", f"+++ b/{found[1]}"] and header[0].startswith("index "):
                dropped.update(range(number + 1, number + 4))
    notes = [gap(len(dropped), detail="the index, --- and +++ lines under diff --git")] if dropped else []
    authors = [n + 1 for n, line in enumerate(lines[:-1]) if line[:7] == "commit " and lines[n + 1][:8] == "Author: "]
    repeated = [this for last, this in pairwise(authors) if lines[last] == lines[this]]
    if len(repeated) >= 8:
        dropped.update(repeated)
        notes.append(note(f"{len(repeated)} Author lines omitted: each is the same as the last one shown"))
    return notes + [line for number, line in enumerate(lines) if number not in dropped]
