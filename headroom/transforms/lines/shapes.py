"""What a single line looks like. Callers cut lines to `WIDTH` first, which bounds the cost of every pattern."""

import re

WIDTH = 400

GUTTER = re.compile(r" *\d+(?:\t|→|\| |: )")
_CLOCK = (
    r"(?:\d{4}:|(?<![\d:]))\d\d?:\d\d:\d\d|\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d"
    r"|^\[ *\d+\.\d{3,}\]|^\[?1\d{9}(?:\d{3}|\.\d+)?\b"
)
_LEVEL = r"^\W{0,2}(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR)\b(?! *=)|^[VDIWE]/\w|\blevel=\w|^npm [a-z]+ "
_STAMP = re.compile(f"{_CLOCK}|{_LEVEL}")
_TIME = re.compile(_CLOCK)
_CODE_START = (
    r"\s*(?:(?:def|class|import|from|return|if|elif|else|for|while|end|func|fn|pub|let|const|var|export|use|assert"
    r"|raise|throw|except|catch|public|private|static|package|set|INSERT|CREATE|ALTER|RUN|COPY|ENV)\b"
    r"|#+ |=[a-z]+\d? |#[a-z!]|//|/\*|[-*] |\d+\. |[<\"'|@({]"
    r"|[\w.$\[\]\"'-]++ *[-+:?]?=|[\w.-]++(?<!Error)(?<!Exception):(?: +\S+)?\s*$)"
)
_CODE = re.compile(_CODE_START)
_FIELDS = re.compile(r"(?:[\w.]++=[^\s;]++ ){2,}[\w.]++=[^\s;]++$")  # step=3 loss=0.4 rate=0.1
_LOOK_ALIKES = str.maketrans('<>"\\', "‹›'∖")
_CALL = re.compile(r"\s*[\w.:!]++\(.*\)$")
_DATA_START = re.compile(r"\s*(?:[\"'({|]|[-*] |//|INSERT\b|[\w.]++ = )")

# Rarity decides what stays. These words only raise the bar for a line that is common.
ALARM = re.compile(
    r"(?i:(?<![\w/.-])(?<![ ,(]0 )"
    r"(?:errors?|err!|fail(?:ed|ure|s)?|fatal|panic\w*|critical|denied|refused|not ok|timed out)"
    r"(?![\w/-]|[:=] ?0(?:[,; ]|$)))|[a-z](?:Error|Exception)\b|[✕✖✗✘×]"
)


def bare(line: str) -> str:
    """The start of a line, without a line-number gutter."""
    gutter = GUTTER.match(line, 0, WIDTH)
    return line[gutter.end() if gutter else 0 : WIDTH].rstrip()


def is_stamped(line: str) -> bool:
    """Whether it opens as a log entry does, with a time or a level."""
    return bool(_STAMP.search(line, 0, 64)) and not _DATA_START.match(line)


def has_time(line: str) -> bool:
    return bool(_TIME.search(bare(line), 0, 64))


def is_sentence(line: str) -> bool:
    return (line.endswith((".", "!", "?")) and not line.endswith("..") and line.count(" ") >= 7) or line.endswith("。")


def is_authored(line: str) -> bool:
    """Whether it reads as source, configuration or prose."""
    if is_stamped(line) or _FIELDS.match(line):
        return False
    return line.endswith(tuple(";{}([,\\")) or bool(_CODE.match(line) or _CALL.match(line)) or is_sentence(line)


def clipped(text: str, width: int) -> str:
    """The start of a text, with look-alikes for the characters that a mark cannot hold."""
    return text[:width].translate(_LOOK_ALIKES) + "…" * (len(text) > width)
