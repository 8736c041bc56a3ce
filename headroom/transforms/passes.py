"""Knows a test runner's own lines for tests that passed: the only words that may go from a result that is not large."""

import functools
import re

BLANK = "\0"

_PASSED = r"""
    \S+::.*\ PASSED(?:\ +\[\ *\d+%\])?                    # pytest: a.py::test_b PASSED [ 10%]
  | (?:\[gw\d+\]\ \[\ *\d+%\]\ )?PASSED\ \S+::.*          # pytest-xdist, and pytest -rA
  | (?:\S+\.py\ )?\.++\ +\[\ *\d+%\]                      # pytest: a.py ...... [ 10%]
  | test\S*\ (?:\S+|\S+\ -\ .*)\ \.\.\.\ ok               # cargo and unittest: test a::b ... ok
  | ---\ PASS:\ \S+\ \([\d.]+s\)                          # Go: --- PASS: TestA (0.01s)
  | ok\ \ \t\S+\t(?:\(cached\)|[\d.]+s)                   # Go: ok  <tab>example.com/a<tab>0.01s
  | ===\ (?:RUN|PAUSE|CONT)\ +\S+(?=\r?\n\ *(?:===|---\ PASS))  # Go, unless the test's own output follows
  | \[\ RUN\ +\]\ \S+\r?\n\[\ +OK\ \]\ .*                 # GoogleTest: [ RUN ] A.B, then [ OK ] A.B
  | \d+/\d+\ Test\ +\#\d+:\ \S+\ \.+\ +Passed\ .*         # CTest: 1/9 Test #1: a ... Passed 0.01 sec
  | [\w.]*[A-Z]\w*\ >\ .*\ PASSED                         # Gradle: ShedTest > opens() PASSED
  | PASS\ +\S+\.(?:test|spec)\.\w+(?:\ \([\d.]+\ s\))?    # Jest: PASS src/a.test.js
"""
# Any script may print these, so they count only beside a runner's verdict that has about as many tests.
_TICKED = r"""
  | (?<=\ )[✓✔√]\ .* | [✓✔]\ .*\([\d.]+ms\)               # an indented tick, or Node's: ✔ opens (0.4ms)
  | (?:\#\ Subtest:\ .*\n\ *)?ok\ \d+\ (?!.*\#\ (?i:skip|todo)).*  # TAP: ok 1 - opens, and Node's lines around it
    (?:\n\ +---(?:\n\ +(?:duration_ms|type):.*)*\n\ +\.\.\.)?
"""
# "Tests:  9 passed" (Jest, Vitest), "  9 passing (3ms)" (Mocha, Playwright), "# pass 9" (Node), "1..9" (TAP)
_VERDICT = re.compile(r"\n *+(?:Tests:?  +\d|\d+ pass(?:ing|ed) \(\d|[ℹ#] pass +\d|1\.\.\d).{0,200}")
# The 9 of "9 passing (3ms)"
_COUNT = re.compile(r"(?<![\d(])\d{1,9}\b")
_TICKS_PER_TEST = 2  # suites and files get one too
_HINTS = ("PASS", "\nok ", ". ok", "OK ]", "Passed", "%]", "✓", "✔", "√")
_HINT_CHARS = 30_000


@functools.lru_cache(maxsize=2)
def blanked(text: str) -> str:
    """The text with BLANK in place of each such line."""
    ends = text if len(text) <= 2 * _HINT_CHARS else text[:_HINT_CHARS] + text[-_HINT_CHARS:]
    if not any(hint[0] in ends and hint in ends for hint in _HINTS):  # one character is far quicker to rule out
        return text
    tests = sum(max(map(int, _COUNT.findall(verdict)), default=0) for verdict in _VERDICT.findall(f"\n{text}"))
    ticks = sum(map(text.count, ("✓", "✔", "√", "\nok ")))
    forms = _PASSED + _TICKED if tests and ticks <= _TICKS_PER_TEST * tests else _PASSED
    return re.sub(rf"^(?=.{{0,600}}+$)\ *+(?:{forms})\r?$", _blank_lines, text, flags=re.VERBOSE | re.MULTILINE)


def _blank_lines(found: re.Match[str]) -> str:
    return "\n".join(BLANK for _ in found[0].split("\n"))
