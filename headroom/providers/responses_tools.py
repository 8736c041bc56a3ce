"""Where a Responses request keeps its tools.

They stand in the request's own list, or in `additional_tools` items of the history. Either may group them in
namespaces, of which `functions` is the one that bare tools belong to. A `configuration_update` item changes the set
from its place on. The history's items are shared between requests, so one that must change is replaced by a copy.
"""

from collections.abc import Iterator

from headroom.jsontext import Json
from headroom.providers.fields import field_of, objects

DEFAULT_NAMESPACE = "functions"
_TOOL_ITEMS = ("additional_tools", "configuration_update")


def _tool_items(request: Json) -> list[tuple[int, Json]]:
    history = request.get("input")
    if not isinstance(history, list):
        return []
    return [(n, item) for n, item in enumerate(history) if isinstance(item, dict) and item.get("type") in _TOOL_ITEMS]


def _is_default(tool: object) -> bool:
    return (field_of(tool, "type"), field_of(tool, "name")) == ("namespace", DEFAULT_NAMESPACE)


def lists(request: Json) -> list[list[Json]]:
    """The lists of tools, in the order in which the model reads them."""
    holders = [request, *(item for _, item in _tool_items(request))]
    return [tools for holder in holders if (tools := objects(holder.get("tools")))]


def _members(tool: Json) -> list[Json]:
    if tool.get("type") == "namespace":
        return objects(tool.get("tools"))
    return [tool]


def _full_name(tool: Json, member: Json) -> str:
    if tool is member or _is_default(tool):
        return str(member.get("name"))
    return f"{tool.get('name')}.{member.get('name')}"


def _updates(request: Json) -> list[Json]:
    return objects([item.get("tools") for _, item in _tool_items(request)])


def definitions(request: Json) -> list[Json]:
    """Every tool that the request defines anywhere, with namespaces opened."""
    tools = [tool for each in lists(request) for tool in each]
    for update in _updates(request):
        entries = objects(update.get("replace")) + objects(update.get("add"))
        tools += objects([entry.get("definition") for entry in entries])
    return [member for tool in tools for member in _members(tool)]


def names(request: Json) -> Iterator[str]:
    for tools in lists(request):
        for tool in tools:
            yield from (_full_name(tool, member) for member in _members(tool))


def are_withdrawn(request: Json) -> bool:
    """Whether the client has taken away all its tools, or all of the default namespace, and ours with them."""
    withdrawn = False
    for update in _updates(request):
        if "replace" in update:
            withdrawn = not update["replace"]
        elif any(map(_is_default, objects(update.get("remove")))):
            withdrawn = True
    return withdrawn


def placed(tool: Json, request: Json) -> Json:
    """A tool, in the default namespace if that is where the client puts its own."""
    if any(_is_default(theirs) for tools in lists(request) for theirs in tools):
        return {"type": "namespace", "name": DEFAULT_NAMESPACE, "tools": [tool]}
    return tool


def _joined(tools: list[Json], ours: Json) -> list[Json]:
    """A list of tools with ours: at the end of the namespace that it names, or else at the end of the list."""
    for index, tool in enumerate(tools):
        if _is_default(ours) and _is_default(tool):
            group = {**tool, "tools": [*_members(tool), *_members(ours)]}
            return [*tools[:index], group, *tools[index + 1 :]]
    return [*tools, *_members(ours)]


def _joined_entries(entries: list[Json], ours: Json) -> list[Json]:
    """The same for the list of a `replace`, whose entries each hold a definition or a reference."""
    for index, entry in enumerate(entries):
        if _is_default(ours) and _is_default(entry.get("reference")):
            return entries
        if _is_default(ours) and _is_default(entry.get("definition")):
            (group,) = _joined([entry["definition"]], ours)
            return [*entries[:index], {**entry, "definition": group}, *entries[index + 1 :]]
    return [*entries, *({"definition": member} for member in _members(ours))]


def _holders(request: Json) -> list[Json]:
    """The request and those of its items that bear on tools, each safe to set fields on."""
    holders = [request]
    for index, item in _tool_items(request):
        request["input"][index] = dict(item)
        holders.append(request["input"][index])
    return holders


def declare(request: Json, ours: Json) -> None:
    holders = _holders(request)
    listing = [holder for holder in holders if objects(holder.get("tools"))]
    fitting = [holder for holder in listing if _is_default(ours) and any(map(_is_default, holder["tools"]))]
    home = [*fitting, *listing, request][0]
    home["tools"] = _joined(home.get("tools") or [], ours)
    for holder in holders:
        if entries := objects(field_of(holder.get("tools"), "replace")):
            holder["tools"] = {**holder["tools"], "replace": _joined_entries(entries, ours)}


def without_tool(tools: list[Json], name: str) -> list[Json]:
    """A namespace may not be empty, so its last tool stays."""
    kept = []
    for tool in tools:
        others = [member for member in _members(tool) if _full_name(tool, member) != name]
        if tool.get("type") != "namespace":
            kept += others
        elif others:
            kept.append({**tool, "tools": others})
        else:
            kept.append(tool)
    return kept


def undeclare(request: Json, name: str) -> None:
    for holder in _holders(request):
        if tools := objects(holder.get("tools")):
            holder["tools"] = without_tool(tools, name) or tools
