"""In a diff, leaves out the checksums of a lock file; in a large one, all of it but names and versions."""

import re
from collections.abc import Iterator

from headroom.transforms import cuts
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.lines.fold import is_diff_or_document, with_gaps

# @@ -12,7 +12,9 @@
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
# uv.lock, package-lock.json
_LOCK = re.compile(r"(?:\.lock|[-.]lock\.(?:json|yaml|hcl)|\.lockfile|shrinkwrap\.json)$")
# app.min.js, api.pb.go
_GENERATED = re.compile(r"(?:\.min\.(?:js|css)|\.(?:js|css)\.map|\.pb\.(?:go|cc|h)|_pb2\.pyi?|\.g\.dart)$")
# +  "integrity": "sha512-Qx…",
_CHECKSUM = re.compile(r""".\W*(?:integrity|resolution|checksum)["']?[ :=]""")
# +  "resolved": "https://…", or a line of wheels
_DOWNLOAD = re.compile(r""".\W*(?:resolved|url|sdist|file|hash)["']?[ :=]""")


class Diffs(Compressor):
    name = "diffs"
    priority = 70

    def compress(self, text: str, context: Context) -> View | None:
        if not context.may_omit or not is_diff_or_document(text):
            return None
        lines = text.split("\n")
        may_sample = cuts.is_large(text)
        hidden: dict[int, str] = {}
        for path, numbers in _files(lines):
            if path.rpartition("/")[2] in context.action.command:
                continue  # the model asked for this very file
            if _LOCK.search(path):
                checksums = [number for number in numbers if _CHECKSUM.match(lines[number], 0, 200)]
                downloads = [number for number in numbers if may_sample and _DOWNLOAD.match(lines[number], 0, 200)]
                hidden |= dict.fromkeys(checksums[1:] + downloads, "checksum or URL")
            elif may_sample and _GENERATED.search(path):
                hidden |= dict.fromkeys(numbers, "changes to this generated file")
        view = with_gaps(lines, hidden)
        return View(view, omits=True) if len(view) < len(text) else None


def _files(lines: list[str]) -> Iterator[tuple[str, list[int]]]:
    """Each file with the lines of its hunks, which end where their headers say."""
    path = ""
    body: list[int] = []
    old = new = 0
    for number, line in enumerate(lines):
        if line.startswith("diff "):
            yield path, body
            path = line.split()[-1]
            body = []
            old = new = 0
        elif hunk := _HUNK.match(line):
            old = int(hunk[1] or 1)
            new = int(hunk[2] or 1)
            body.append(number)
        elif (old > 0 or new > 0) and line[:1] in " +-":
            old -= line[:1] != "+"
            new -= line[:1] != "-"
            body.append(number)
    yield path, body
