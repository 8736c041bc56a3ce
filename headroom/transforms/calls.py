"""What a tool call says about its result: which files it may show, and whether it searched."""

import re
from dataclasses import dataclass

from headroom.text import shell, tools
from headroom.transforms.base import Context

_RAW_URL = re.compile(r"""https?://(?:raw\.|[^\s'"]*/raw/)[^\s'"?]+""")


@dataclass(frozen=True)
class Call:
    files: tuple[str, ...]  # whose content the result may show; a name may be a glob or a variable
    searches: bool  # in files, as opposed to filtering another program's output
    lists_history: bool  # commits repeat their form, yet each is news
    instructs: bool


def describe(context: Context) -> Call:
    role, script = tools.likely_role(context.tool_name), shell.parse(context.command)
    files = [*script.may_show, *_RAW_URL.findall(f"{context.command[:2000]} {context.tool_input.get('url', '')}")]
    if context.path:
        files.append(context.path)
    elif role in ("read", "edit") and not context.command:
        path = tools.path_in(context.tool_input)
        files += [path] if path else [shell.ANY_FILE] * ("file" in context.tool_name.lower())
    return Call(tuple(files), role == "search" or script.searches, script.lists_history, role == "instructions")
