"""Hides the lines of a test run that only say that a test started or passed."""

import re
from itertools import takewhile

from headroom.transforms.lines import shapes
from headroom.transforms.lines.fold import Fold
from headroom.transforms.lines.notable import outliers
from headroom.transforms.lines.templates import ROUTINE

_HINTS = ("PASS", " ok", "\tok", "OK", "Passed", "✓", "✔", "√", "%]")
_PASSED = re.compile(
    r"\s*(?:[✓✔√] |--- PASS: |ok \d+ |ok\s+\S+\s+(?:\(cached\)|[\d.]+s)$"
    r"|\[ +OK \] |PASS:? +\S|PASSED \S+::|Passed \S+ \["
    r"|\[gw\d+\] \[ *\d+%\] PASSED |\S+::.* PASSED(?: +\[ *\d+%\])?$|\S.* \.\.\. ok$|\S.* > .* PASSED$"
    r"|\d+/\d+ Test +#\d+: .* Passed |(?:\S+\.py )?\.++ +\[ *\d+%\]$|\S+\.\w+: OK$)"
)
_STARTED = re.compile(r"\s*(?:=== (?:RUN|PAUSE|CONT) |\[ RUN +\] |# Subtest: |Start +\d+: )")
_DETAIL = re.compile(r" +(?:---|\.\.\.|duration_ms: \d{1,3}(?:\.\d+)?|type: '\w+')\r?$")  # TAP, under a quick pass
_DURATION = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?) ?(ms|s|sec)\b")


def is_pass(line: str) -> bool:
    return bool(_PASSED.match(line)) and "# SKIP" not in line and "# TODO" not in line


def hide_passes(fold: Fold, text: str) -> None:
    hints = [hint for hint in _HINTS if hint in text]
    candidates = {number for hint in hints for number, line in enumerate(fold.lines) if hint in line}
    candidates.update(number for number, line in enumerate(fold.lines) if line.startswith("ok"))
    passed = sorted(number for number in candidates if is_pass(shapes.bare(fold.lines[number])))
    if len(passed) < ROUTINE:
        return
    untested = [number for number, line in enumerate(fold.lines) if line.endswith("[no test files]")]
    fold.hide(untested, "without tests")
    started = [number for number, line in enumerate(fold.lines) if _STARTED.match(line, 0, shapes.WIDTH)]
    for number in passed:
        details = takewhile(_DETAIL.match, fold.lines[number + 1 : number + 6])
        started += [number + offset for offset, _ in enumerate(details, 1)]
    fold.hide(started, "")
    fold.hide(passed[1:], "passed")
    fold.settled.update(passed, started, untested)
    seconds = [_seconds(fold.lines[number]) for number in passed]
    fold.show(passed[at] for at in outliers(seconds, sorted(seconds)) if seconds[at] >= 1)


def _seconds(line: str) -> float:
    found = _DURATION.search(line[-30:])
    return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else 0.0
