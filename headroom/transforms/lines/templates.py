"""Groups lines that differ only in their numbers and names, and hides those that add nothing to their group."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from headroom.transforms.lines import shapes
from headroom.transforms.lines.fold import Fold

type Template = tuple[bytes | None, ...]

ROUTINE = 8  # a word or a template seen this often is routine
_SERIES = 30  # fewer measurements than this are all worth reading
_INVENTORY = 200  # a shorter list of names may itself be the answer
_ALARMS = 25  # this many different failures of one template are all shown
_ODD = 12  # more odd values than this in a column are its ordinary spread
_MAX_WORDS, _MAX_TEMPLATES = 80, 1_000
_ANY = b"(any)"

_SEPARATORS = b"=,;|()[]\"'`"
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_WORD = re.compile(rf"[^\s{re.escape(_SEPARATORS.decode())}]+", re.ASCII)
_HEX = b"0123456789abcdef"  # deleting these removes numbers and ids at once, and still tells words apart
_NAME = re.compile(rb"::|/[^/]*\.[g-z]{0,4}[-:.]*$")
_MEASURE = re.compile(rb"[A-Za-z_:$+~]{0,24}(-?\d{1,15}(\.\d+)?(?:e[-+]?\d\d?)?)[^\d\s]{0,6}")
_LETTERS = re.compile(rb"(?<!\d)[A-Za-z\x80-\xff]{2}")
_MESSAGE = re.compile(r"(?<![^\s\['])(?!(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\b)[^\W\d_]{2}")
_TIMESTAMP = re.compile(rb"(?<!\S)\S{0,16}\d:\d\d\S*(?: \d{3}\b)?")
_TIME = re.compile(rb"\d:\d\d")
_ACTIVITY = re.compile(r"\W*(?:[\d/%. ]+\W+)?(?:[A-Za-z]{2,}ing|CC|CXX)\b")
_RULER = re.compile(r"([^\w\s]|_)\1{3,}")
_DIGITS = re.compile(r"\d+(?:[-.:,/T]\d+)*")
_WILDCARDS = re.compile(r"\*(?:\W{0,3}\*)+")


def hide_routine(fold: Fold) -> set[int]:
    """Returns the lines that stand out, whose neighbours are worth showing."""
    spaced = "\n".join(fold.lines).encode(errors="replace").translate(_TO_SPACES).split(b"\n")
    rows = [b" ".join(line.split()) for line in spaced]
    rare: set[int] = set()
    for template, numbers in _group(rows, fold.settled).items():
        if not rows[numbers[0]]:
            fold.hide(numbers, "")
        elif len(numbers) < ROUTINE or len(template) > _MAX_WORDS:
            rare.update(numbers)
        else:
            _thin(fold, template, numbers, [rows[number] for number in numbers])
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
    _merge_siblings(groups)
    return {template: sorted(numbers) for template, numbers in groups.items()}


def _merge_siblings(groups: dict[Template, list[int]]) -> None:
    """Joins templates that differ in one word, where that word takes so many values that it must be a name."""
    for place in range(min(max(map(len, groups), default=0), 24) if len(groups) <= _MAX_TEMPLATES else 0):
        families: dict[Template, list[Template]] = defaultdict(list)
        for template in groups:
            if len(template) > max(place, 3) and template[place]:
                families[(*template[:place], _ANY, *template[place + 1 :])].append(template)
        for joined, members in families.items():
            if len(members) >= ROUTINE:
                groups[joined] = sorted(chain.from_iterable(map(groups.pop, members)))


def _thin(fold: Fold, template: Template, numbers: list[int], rows: list[bytes]) -> None:
    example = shapes.bare(fold.lines[numbers[0]])
    if not _is_noise(example, template, rows, in_build=bool(fold.settled)):
        return
    words = b" ".join(rows).split(b" ")
    columns = [words[start :: len(template)] for start in range(len(template))]
    kept = {0, len(rows) - 1}
    for word, column in zip(template, columns, strict=True):
        if word == _ANY:
            kept.update(at for at in _firsts(column) if shapes.ALARM.search(column[at].decode()))
        if word is not None:
            kept.update(_notable(column))
    names = [column for word, column in zip(template, columns, strict=True) if word is None]
    if shapes.ALARM.search(example):
        failures = _firsts(list(zip(*names, strict=True)) if names else [_TIMESTAMP.sub(b"", row) for row in rows])
        kept.update(failures if len(failures) <= _ALARMS else failures[:3])
        if names:
            fold.values.update((numbers[at], b" ".join(c[at] for c in names).decode()[-80:]) for at in failures)
    elif names and not fold.settled and len(set(names[0][:200])) <= _ODD:
        different = _firsts(list(zip(*names, strict=True)))
        kept.update(different if len(different) <= _ODD else ())
    fold.hide(numbers, _describe(fold.lines[numbers[0]], template, columns))
    fold.show(numbers[at] for at in kept)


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
        return len(rows) >= _SERIES or len(set(rows)) <= len(rows) // 4
    return len(rows) >= _SERIES and (len(fixed) > names + 1 or bool(_ACTIVITY.match(example)))


def _firsts[T](values: Sequence[T]) -> list[int]:
    """Where each different value first stands."""
    return sorted(dict(zip(reversed(values), range(len(values) - 1, -1, -1), strict=True)).values())


def _notable(column: list[bytes]) -> Iterator[int]:
    """Positions of a column's rare values, extremes and outliers."""
    if _TIME.search(column[0]) or column.count(column[0]) == len(column):
        return
    if len(set(column[:500])) <= 20:
        counts = Counter(column)
        if len(counts) <= min(20, max(2, len(column) // 6)):
            odd = {value for value, count in counts.items() if count <= min(_ODD, max(1, len(column) // 20))}
            yield from (at for at, value in enumerate(column) if value in odd)
            if len(counts) <= 6:
                yield from _firsts(column)
                return
    if found := _MEASURE.fullmatch(column[len(column) // 2]):
        yield from _notable_numbers(column, found)


def _notable_numbers(column: list[bytes], typical: re.Match[bytes]) -> Iterator[int]:
    prefix, suffix = typical[0][: typical.start(1)], typical[0][typical.end(1) :]
    try:
        values = [float(word.removeprefix(prefix).removesuffix(suffix)) for word in column]
    except ValueError:
        return
    ordered = sorted(values)
    yield from outliers(values, ordered)
    if typical[2] and not suffix and len(values) < _SERIES:
        yield from range(len(values))
    elif (typical[2] or suffix) and values != ordered:
        yield values.index(ordered[-1])
        if typical[2]:
            yield values.index(ordered[0])
    quarter = len(values) // 4
    early, late = sorted(values[:quarter]), sorted(values[-quarter:])
    trim = quarter // 10
    if (typical[2] or suffix) and (early[-1 - trim] < late[trim] or late[-1 - trim] < early[trim]):  # a trend
        yield from range(0, len(values), max(1, len(values) // 8))


def outliers(values: list[float], ordered: list[float]) -> list[int]:
    """Positions of the values that lie far outside the rest, the farthest first."""
    low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
    reach = 3 * (high - low) or abs(high) / 2
    floor, ceiling = max(low - reach, low / 10) if low > 0 else low - reach, high + reach
    if ordered[0] >= floor and ordered[-1] <= ceiling:
        return []
    above = sorted((at for at, value in enumerate(values) if value > ceiling), key=lambda at: -values[at])
    below = [at for at, value in enumerate(values) if value < floor]
    return above[: _ODD if len(above) <= _ODD else 5] + (below if len(below) <= 3 else [])


def _describe(line: str, template: Template, columns: list[list[bytes]]) -> str:
    """The line with * in place of whatever varies."""
    slots = iter(zip(template, columns, strict=True))

    def blank(found: re.Match[str]) -> str:
        word, column = next(slots, (None, [b""]))
        if column.count(column[0]) == len(column):
            return found[0]
        return _DIGITS.sub("*", found[0]) if word and word != _ANY and _LETTERS.search(word) else "*"

    pattern = _RULER.sub(r"\1", " ".join(_WORD.sub(blank, line[: shapes.WIDTH]).replace('"', "'").split()))
    pattern = _WILDCARDS.sub("*", pattern)
    message = _MESSAGE.search(pattern)
    return f"like {shapes.clipped(pattern[message.start() if message else 0 :], 56)}"
