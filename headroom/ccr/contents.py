"""What a request consists of, and the names by which reports know its project, tools and results."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from headroom import jsontext, tokens
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.jsontext import Json
from headroom.providers.base import Part, Step, Wire
from headroom.text.clients import ToolCall, describe

_CHARS_PER_TOKEN = 4
_SIGNATURE_CHARS = 300  # of a signature that holds no reasoning
_SIGNATURE_CHARS_PER_TOKEN = 3.4
_MEDIA_TOKENS = 1_500
_UNREAD = ("signature", "encrypted_content", "thoughtSignature", "id", "tool_use_id", "call_id", "type", "role")
_OPENING_ITEMS = 6
_JOINTS = ("|", "||", "&&")
_NAME_WORDS = 6
_NAME_CHARS = 200

_FOLDER = r" ?(/[^\n<]{0,200})"
# Each starts with a literal, which `re` finds quickly in a long prompt.
_PROJECT = (
    # Primary working directory: /home/ana/shop
    # The working directory is /home/ana/shop.
    re.compile(rf"orking (?<=[Ww]orking )(?:in the )?directory(?::| is){_FOLDER}"),
    # <cwd>/home/ana/shop</cwd>
    re.compile(rf"<cwd>{_FOLDER}"),
    # - **Workspace Directories:**
    #   - /home/ana/shop
    re.compile(rf"Workspace Directories:\W{{0,12}}?-{_FOLDER}"),
)
# mcp__github, in mcp__github__create_issue
_MCP_SERVER = re.compile(r"mcp__[\w-]{1,100}?(?=__|\.|\Z)")
# cd /home/ana/shop && pytest
_CHANGE_OF_FOLDER = re.compile(r"\A\s*cd [^\s;&]+\s*(?:&&|;|\n)")
# tests/test_cart.py
_PLAIN_WORD = re.compile(r"[\w./~*+-]+")
# ghp_16C7e42F292c6912
_GENERATED = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{10}")
# "Fix the cart"
_QUOTED = re.compile(r""""[^"]*"?|'[^']*'?""")


def newest_items(wire: Wire, items: Sequence[Json]) -> list[Json]:
    """The model's last turn, and what follows it."""
    start = len(items)
    for from_model in (False, True):
        while start and wire.from_model(items[start - 1]) == from_model:
            start -= 1
    return list(items[start:])


def after_the_model(wire: Wire, items: Sequence[Json]) -> list[Json]:
    """The client's items since the model's last turn, the last one first."""
    return list(takewhile(lambda item: not wire.from_model(item), reversed(items)))


def texts(value: object) -> Iterator[str]:
    """Those that the model reads."""
    return jsontext.strings(value, skipping=_UNREAD)


def weigh(steps: Sequence[Step], scale: float) -> dict[str, float]:
    """About how many tokens these steps hold, by the fields of `Held`. It goes by length alone, to be quick."""
    chars = {"results": 0, "calls": 0, "messages": 0}
    reasoning = 0.0
    media = 0
    for step in steps:
        chars["results"] += sum(len(output.text) for output in step.outputs)
        chars["messages"] += sum(map(len, step.prompts))
        media += sum(len(result.media) for result in step.results)
        for part in step.parts:
            if part.kind == "reasoning":
                reasoning += _reasoning_tokens(part)
            else:
                chars["calls" if part.kind == "call" else "messages"] += sum(map(len, texts(part.raw)))
    sizes = {name: count * scale / _CHARS_PER_TOKEN for name, count in chars.items()}
    sizes["results"] += media * _MEDIA_TOKENS
    sizes["reasoning"] = reasoning
    return sizes


def _reasoning_tokens(part: Part) -> float:
    """A signature holds the whole reasoning, of which the text beside it may be a summary."""
    longest = max(map(len, jsontext.strings(part.raw)), default=0)
    if part.signed:
        longest -= _SIGNATURE_CHARS
    return max(0, longest) / _SIGNATURE_CHARS_PER_TOKEN


def project_of(wire: Wire, request: Json) -> str:
    """The working directory, which agents state in their prompt or in their first message."""
    opening = takewhile(lambda item: not wire.from_model(item), wire.items(request)[:_OPENING_ITEMS])
    for place in (wire.prefix(request)["system"], *opening):
        for text in texts(place):
            if found := [match for pattern in _PROJECT if (match := pattern.search(text))]:
                return min(found, key=re.Match.start)[1].partition(". ")[0].rstrip(". \r")
    return ""


def tool_sizes(wire: Wire, request: Json) -> dict[str, int]:
    """The tokens of each of the client's tools that the model sees, by name."""
    sizes: Counter[str] = Counter()
    for name, tool in _named(wire.prefix(request)["tools"]):
        if name != TOOL_NAME:
            sizes[server_or_tool(name)] += tokens.estimate_recurring(jsontext.dumps(tool))
    return dict(sizes)


def server_or_tool(name: str) -> str:
    """An MCP server's tools are turned on and off together, so they count as one."""
    server = _MCP_SERVER.match(name)
    return server[0] if server else name[:_NAME_CHARS]


def _named(value: object) -> Iterator[tuple[str, Json]]:
    """Formats wrap their tools in lists, groups and namespaces."""
    inner: Iterable[object] = ()
    if isinstance(value, list):
        inner = value
    elif isinstance(value, dict) and isinstance(name := value.get("name"), str):
        if "tools" in value and not _MCP_SERVER.match(name):
            inner = [value["tools"]]
        else:
            yield name, value
    elif isinstance(value, dict):
        inner = value.values()
    for each in inner:
        yield from _named(each)


def name_of(call: ToolCall) -> str:
    """A result's file or command. Empty if it has neither."""
    action = describe(call)
    if action.command and not action.reads:
        return _plain_words(action.command)[:_NAME_CHARS]
    return (", ".join(action.reads or action.edits) or action.path or action.searched)[-_NAME_CHARS:]


def _plain_words(command: str) -> str:
    """A command without the places where secrets stand: options and their values, quotes, assignments and URLs."""
    line = _CHANGE_OF_FOLDER.sub("", command[: 10 * _NAME_CHARS]).strip().partition("\n")[0]
    kept = []
    after_option = False
    for word in _QUOTED.sub("''", line).split():
        is_option = word.startswith("-")
        is_plain = _PLAIN_WORD.fullmatch(word) and not _GENERATED.search(word)
        if word in _JOINTS or (is_plain and not is_option and not after_option):
            kept.append(word)
        elif kept and kept[-1] != "…":
            kept.append("…")
        after_option = is_option
    return " ".join(kept[:_NAME_WORDS]).rstrip(" |&…")
