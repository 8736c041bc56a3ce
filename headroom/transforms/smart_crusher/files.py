"""Whether a text is a file that the model may edit, and so must see exactly."""

import re
from pathlib import PurePosixPath

from headroom.transforms.base import Context

_READER = re.compile(r"(?:^|[\s;&|('\"])(?:cat|bat|head|tail|sed|nl|less|more|type|Get-Content|git show)\s([^|;&\n]*)")
_FILE = re.compile(r"(?<![^\s'\"])(?!-)[^\s'\"<>]{0,300}[^\s'\"<>\d$]\d{0,20}\.[A-Za-z]\w{0,9}(?![^\s'\")])")
_DOTFILE_OR_PATH = re.compile(r"(?<!\S)(?:\.[A-Za-z]|~?/\w|\d+\.[A-Za-z])\S*")
_RESHAPED = re.compile(r"\|\s*(?:jq|yq|xq|python3?|column|csv\w+|mlr)\b")
_RECORDS = frozenset({".csv", ".tsv", ".psv", ".tab", ".jsonl", ".ndjson", ".log", ".out"})
_DATA_OR_SETTINGS = frozenset({".json", ".geojson", ".har", ".sarif", ".xml", ".yaml", ".yml", ".txt", ".dat"})
_SETTINGS = re.compile(
    r"conf|setting|manifest|schema|openapi|swagger|compose|workflow|playbook|polic|rules|locale|i18n|k8s|deploy"
    r"|(?:^|/)(?:\.\w[^/]*|package\.json|pom\.xml|values[^/]*)$"
)
_MIN_RECORD_FILE_CHARS, _MIN_DATA_FILE_CHARS = 6_000, 12_000


def files_read(context: Context) -> list[str]:
    """The files whose text this is."""
    if context.path:
        return [context.path]
    command = context.command[:4_000]
    if _RESHAPED.search(command):
        return []
    return [
        name
        for arguments in _READER.findall(command)
        for name in _FILE.findall(arguments) or _DOTFILE_OR_PATH.findall(arguments)
    ]


def may_be_data(name: str, chars: int) -> bool:
    """Whether a file's name and size allow that it is bulk data. Its content must still show that it is."""
    name = name.lower().replace("\\", "/")
    suffix = PurePosixPath(name).suffix
    if suffix in _RECORDS:
        return chars >= _MIN_RECORD_FILE_CHARS
    nearby = "/".join(name.split("/")[-2:])
    return suffix in _DATA_OR_SETTINGS and chars >= _MIN_DATA_FILE_CHARS and not _SETTINGS.search(nearby)
