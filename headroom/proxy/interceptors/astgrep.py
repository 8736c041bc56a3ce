"""Outlines the first whole read of a source file."""

import posixpath
from typing import Any

from headroom.config import HeadroomConfig
from headroom.text import clients, envelopes, gutter
from headroom.transforms import code_languages
from headroom.transforms.base import Context
from headroom.transforms.code_compressor import omissions, with_gaps


class AstGrepReadOutline:
    name = "ast-grep"

    def __init__(self, config: HeadroomConfig | None = None) -> None:
        self._min_chars = (config or HeadroomConfig.load()).intercept_read_min_chars

    def matches(self, tool_name: str, tool_input: dict[str, Any], tool_output: str) -> bool:
        action = _describe(tool_name, tool_input)
        return len(tool_output) > self._min_chars and not action.ranged and bool(code_languages.of_file(action.path))

    def transform(self, tool_name: str, tool_input: dict[str, Any], tool_output: str, request: str = "") -> str | None:
        """The definitions that the user's `request` names keep their bodies."""
        if not self.matches(tool_name, tool_input, tool_output):
            return None
        envelope = envelopes.unwrap(tool_output)
        lines = envelope.body.split("\n")
        code = gutter.whole(lines) or gutter.Run(0, 1, "", lines)
        omitted = omissions(code.texts, Context(action=_describe(tool_name, tool_input), request=request))
        if not omitted:
            return None
        lines[code.start : code.end] = with_gaps(lines[code.start : code.end], omitted, code.number)
        return envelope.wrap("\n".join(lines))

    def progressive_disclosure_key(self, tool_name: str, tool_input: dict[str, Any]) -> str | None:
        path = _describe(tool_name, tool_input).path
        return posixpath.normpath(path) if path else None


def _describe(tool_name: str, tool_input: dict[str, Any]) -> clients.Action:
    return clients.action_of(tool_name, tool_input)
