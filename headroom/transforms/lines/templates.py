"""Groups lines that differ only in their numbers and names, and hides those that add nothing to their group."""

import re
from collections import Counter, defaultdict
from itertools import chain, islice

from headroom.transforms.lines import records, shapes
from headroom.transforms.lines.fold import Fold
from headroom.transforms.lines.notable import ODD, SERIES, firsts, notable

type Template = tuple[bytes | None, ...]

ROUTINE = 8  # a word or a template seen this often is routine
_INVENTORY = 200  # a shorter list of names may itself be the answer
_ALARMS = 25  # this many different failures of one template are all shown
_MANY_NAMES = 6
_MAX_WORDS, _MAX_TEMPLATES = 80, 500
_ANY = b"(any)"

_SEPARATORS = b"=,;|()[]\"'`"
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_WORD = re.compile(rf"[^\s{re.escape(_SEPARATORS.decode())}]+", re.ASCII)
_HEX = b"0123456789abcdef"  # deleting these removes numbers and ids at once, and still tells words apart
_NAME = re.compile(rb"[g-z]::[g-zA-Z_]|/\.*+[^/.][^/]*\.[g-z]{0,4}[-:.]*$")
_STATUS = re.compile(rb"[1-5]\d\d")
_LETTERS = re.compile(rb"(?<!\d)[A-Za-z\x80-\xff]{2}")
_MESSAGE = re.compile(r"(?<![^\s\x22'])\[?(?!(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\b)[^\W\d_]{2}")
_TIMESTAMP = re.compile(rb"(?<!\S)\S{0,16}\d:\d\d\S*(?: \d{3}\b)?")
_ACTIVITY = re.compile(r"\W*(?:[\d/%. ]+\W+)?(?:[A-Za-z]{2,}ing|CC|CXX)\b")
_RULER = re.compile(r"([^\w\s]|_)\1{3,}")
_DIGITS = re.compile(r"\d+(?:[-.:,/T]\d+)*")
_WILDCARDS = re.compile(r"\*(?:\W{0,3}\*)+")


def hide_routine(fold: Fold) -> set[int]:
    """Returns the lines that stand out, whose neighbours are worth showing."""
    spaced = "\n".join(fold.lines).encode(errors="replace").translate(_TO_SPACES).split(b"\n")
    rows = [b" ".join(line.split()) for line in spaced]
    rare: set[int] = set()
    groups = _group(rows, fold.settled)
    fold.followers = records.followers(
        fold.lines, (each for each in groups.values() if len(each) >= ROUTINE and rows[each[0]])
    )
    for template, numbers in groups.items():
        if not rows[numbers[0]]:
            fold.hide(numbers, "")
        elif len(numbers) < ROUTINE or len(template) > _MAX_WORDS:
            rare.update(numbers)
        else:
            alike = [rows[number] for number in numbers]
            if _is_noise(shapes.bare(fold.lines[numbers[0]]), template, alike, fold.is_build):
                _thin(fold, template, numbers, alike)
    return rare


def _group(rows: list[bytes], settled: set[int]) -> dict[Template, list[int]]:
    """A template is a line's routine words, with None in place of each of the others."""
    skeletons: dict[bytes, list[int]] = defaultdict(list)
    for number, skeleton in enumerate(b"\n".join(rows).translate(None, _HEX).split(b"\n")):
        if number not in settled:
            skeletons[skeleton if skeleton or not rows[number] else b"0"].append(number)
    words = [skeleton.split(b" ", _MAX_WORDS) for skeleton in skeletons]
    counts = Counter(chain.from_iterable(words))
    for row, numbers in zip(words, skeletons.values(), strict=True):
        if len(numbers) > 1:
            for word in row:
                counts[word] += len(numbers) - 1
    routine = {word: word for word, count in counts.items() if count >= ROUTINE and not _NAME.search(word[-80:])}
    routine |= {word: b"___" for word in counts if len(word) > 2 and not word.strip(b"_-*#")}  # rulers vary in length
    groups: dict[Template, list[int]] = defaultdict(list)
    for row, numbers in zip(words, skeletons.values(), strict=True):
        groups[tuple(map(routine.get, row))] += numbers
    return _merge_named(groups)


def _merge_named(groups: dict[Template, list[int]]) -> dict[Template, list[int]]:
    """Where many routine words take turns between the same neighbours, they are names: users, hosts, routes."""
    slots: dict[tuple[int, int, bytes | None, bytes | None], set[bytes]] = defaultdict(set)
    for template in islice(groups, _MAX_TEMPLATES):
        for at in range(1, len(template) if len(template) > 3 else 0):
            if word := template[at]:
                slots[_slot(template, at)].add(word)
    named = {slot for slot, words in slots.items() if len(words) >= _MANY_NAMES}
    places: dict[int, set[int]] = defaultdict(set)
    for length, at, _, _ in named:
        places[length].add(at)
    merged: dict[Template, list[int]] = defaultdict(list)
    for template, numbers in groups.items():
        words = list(template)
        for at in places[len(template)]:
            if template[at] is not None and _slot(template, at) in named:
                words[at] = _ANY
        merged[tuple(words)] += numbers
    return {template: sorted(numbers) for template, numbers in merged.items()}


def _slot(template: Template, at: int) -> tuple[int, int, bytes | None, bytes | None]:
    return len(template), at, template[at - 1], template[at + 1] if at + 1 < len(template) else None


def _thin(fold: Fold, template: Template, numbers: list[int], rows: list[bytes]) -> None:
    words = b" ".join(rows).split(b" ")
    columns = [words[start :: len(template)] for start in range(len(template))]
    if status := next(filter(_is_status, columns), None):  # each outcome is counted and sampled apart
        for value in set(status):
            places = [at for at, other in enumerate(status) if other == value]
            if len(places) >= ROUTINE:
                _thin(fold, template, [numbers[at] for at in places], [rows[at] for at in places])
        return
    kept = {0, len(rows) - 1}
    for word, column in zip(template, columns, strict=True):
        if word is not None:
            kept.update(notable(column))
        if word == _ANY:
            alarms = {value for value in set(column) if shapes.ALARM.search(value.decode(), 0, 80)}
            kept.update([at for at, value in enumerate(column) if value in alarms][:_ALARMS])
    names = [column for word, column in zip(template, columns, strict=True) if word is None]
    if shapes.ALARM.search(shapes.bare(fold.lines[numbers[0]])):
        names += [column for word, column in zip(template, columns, strict=True) if word == _ANY]
        failures = firsts(list(zip(*names, strict=True)) if names else [_TIMESTAMP.sub(b"", row) for row in rows])
        kept.update(failures if len(failures) <= _ALARMS else failures[:3])
        if names:
            fold.values.update((numbers[at], b" ".join(c[at] for c in names).decode()[-80:]) for at in failures)
    elif names and not fold.is_build and len(set(names[0][:200])) <= ODD:
        different = firsts(list(zip(*names, strict=True)))
        kept.update(different if len(different) <= ODD else ())
    fold.hide(numbers, _describe(fold.lines[numbers[0]], template, columns))
    fold.show(numbers[at] for at in kept)


def _is_status(column: list[bytes]) -> bool:
    return all(map(_STATUS.fullmatch, column[:20])) and 1 < len(values := set(column)) <= 10 and b"200" in values


def _is_noise(example: str, template: Template, rows: list[bytes], in_build: bool) -> bool:
    """Repetition is not enough, since source and lists of names repeat too."""
    words = zip(template, rows[0].split(b" "), strict=True)
    fixed = [text for word, text in words if word not in (None, _ANY) and _LETTERS.search(text)]
    names = template.count(None) + template.count(_ANY)
    if not fixed or names > len(fixed) + 1 or shapes.is_authored(example):
        return False
    if in_build or shapes.is_stamped(example) or len(rows) >= _INVENTORY:
        return True
    if not names:
        return len(rows) >= SERIES or len(set(rows)) <= len(rows) // 4
    return len(rows) >= SERIES and (len(fixed) > names + 1 or bool(_ACTIVITY.match(example)))


def _describe(line: str, template: Template, columns: list[list[bytes]]) -> str:
    """The line with * in place of whatever varies."""
    slots = iter(zip(template, columns, strict=True))

    def blank(found: re.Match[str]) -> str:
        word, column = next(slots, (None, [b""]))
        if column.count(column[0]) == len(column):
            return found[0]
        return _DIGITS.sub("*", found[0]) if word and word != _ANY and _LETTERS.search(word) else "*"

    pattern = _RULER.sub(r"\1", " ".join(_WORD.sub(blank, line[: shapes.WIDTH]).split()))
    pattern = _WILDCARDS.sub("*", pattern)
    message = _MESSAGE.search(pattern)
    return f"like {shapes.clipped(pattern[message.start() if message else 0 :], 56)}"
