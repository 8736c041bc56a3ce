"""Tells files of bulk data from those that the model may edit, and so must see exactly."""

import re
from pathlib import PurePosixPath

_RECORDS = frozenset({".csv", ".tsv", ".psv", ".tab", ".jsonl", ".ndjson", ".log", ".out"})
_DATA_OR_SETTINGS = frozenset({".json", ".geojson", ".har", ".sarif", ".xml", ".yaml", ".yml", ".txt", ".dat"})
_SETTINGS = re.compile(
    r"conf|setting|manifest|schema|openapi|swagger|compose|workflow|playbook|polic|rules|locale|i18n|k8s|deploy"
    r"|(?:^|/)(?:\.\w[^/]*|package\.json|pom\.xml|values[^/]*)$"
)
_MIN_RECORD_FILE_CHARS, _MIN_DATA_FILE_CHARS = 6_000, 12_000


def may_be_data(name: str, chars: int) -> bool:
    """Whether a file's name and size allow that it is bulk data. Its content must still show that it is."""
    name = name.lower().replace("\\", "/")
    suffix = PurePosixPath(name).suffix
    if suffix in _RECORDS:
        return chars >= _MIN_RECORD_FILE_CHARS
    nearby = "/".join(name.split("/")[-2:])
    return suffix in _DATA_OR_SETTINGS and chars >= _MIN_DATA_FILE_CHARS and not _SETTINGS.search(nearby)
