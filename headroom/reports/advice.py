"""Changes of a setting that would have lowered this bill."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from headroom.ccr import balance
from headroom.ccr.balance import dollars
from headroom.reports import words
from headroom.reports.savings import Savings
from headroom.reports.stakes import Stakes

_MOST = 3
_LEAST_SHARE = 0.02  # of the bill
_LEAST_DOLLARS = 0.05
_LEAST_REQUESTS = 30
_LEAST_TOOL_TOKENS = 1_000
_NAMED_TOOLS = 3
_MCP = "mcp__"


class Advice(NamedTuple):
    dollars: float  # what it would have saved in the period of the report
    why: str
    setting: str
    where: str


def advice(savings: Savings) -> list[Advice]:
    """The largest first."""
    if savings.total.priced < _LEAST_REQUESTS:
        return []
    found = list(_own_settings(savings))
    for client, stakes in savings.stakes.items():
        if stakes.requests >= _LEAST_REQUESTS:
            found += [*_cache_lifetime(client, stakes), *_unused_tools(client, stakes)]
    least = max(_LEAST_DOLLARS, _LEAST_SHARE * dollars(savings.total.billed))
    return sorted((each for each in found if each.dollars >= least), reverse=True)[:_MOST]


def _own_settings(savings: Savings) -> Iterator[Advice]:
    where = "in Headroom's config.yaml"
    levers = {name: dollars(amount) for name, amount in balance.levers(savings.total.lines).items()}
    refreshes = words.counted(savings.counts["refreshes"], "refresh", "refreshes")
    returns = words.counted(savings.counts["returns"], "return")
    why = f"Keeping the cache warm cost more than it saved: {refreshes} led to {returns}."
    yield Advice(-levers["refreshes"], why, "keep_warm_minutes: 0", where)
    each_retrieval = -levers["hidden_rounds"] / max(1, savings.total.retrieved + savings.others_retrieved)
    if savings.folds:
        cost = each_retrieval * savings.others_retrieved
        why = "Folds, with the retrievals that followed them, cost more than they saved."
        yield Advice(cost - levers["folds"], why, "folds: false", where)
        return  # excluding a tool would also keep its results from being folded
    for tool, row in savings.by("tool").items():
        why = f"The model asked again for {row.retrieved:,} of {row.results:,} shortened results of {tool}."
        if row.retrieved:
            loss = each_retrieval * row.retrieved - dollars(row.net)
            yield Advice(loss, why, f"excluded_tools: {json.dumps([tool])}", where)


def _cache_lifetime(client: str, stakes: Stakes) -> Iterator[Advice]:
    pauses = words.counted(stakes.long_pauses, "pause")
    why = f"{client} made {pauses} of 5 to 60 minutes, which an hour's cache would have outlasted."
    yield Advice(stakes.longer_cache, why, *_lifetime_setting(client, "1h"))
    why = f"{client} pays more to cache for an hour, yet made only {pauses} of 5 to 60 minutes."
    yield Advice(stakes.shorter_cache, why, *_lifetime_setting(client, "5m"))
    why = f"{client} asks for no caching, so it pays in full for the same history again and again."
    yield Advice(stakes.any_cache, why, *_lifetime_setting(client, ""))


def _lifetime_setting(client: str, lifetime: str) -> tuple[str, str]:
    if client != "Claude Code":
        mark = {"type": "ephemeral", "ttl": lifetime or "5m"}
        return f'"cache_control": {json.dumps(mark)}', "in its requests"
    setting = f"CLAUDE_CODE_PROMPT_CACHE_TTL={lifetime}" if lifetime else "unset DISABLE_PROMPT_CACHING"
    return setting, "in Claude Code's environment"


def _unused_tools(client: str, stakes: Stakes) -> Iterator[Advice]:
    costs: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    requests: Counter[str] = Counter()
    for toolset in stakes.toolsets.values():
        for name, size in toolset.sizes.items():
            if name not in stakes.called and size >= _LEAST_TOOL_TOKENS:
                costs.update({name: size * toolset.price})
                tokens.update({name: size * toolset.scale})
                requests[name] += toolset.requests
    unused = [name for name, _ in costs.most_common() if requests[name] >= _LEAST_REQUESTS]
    servers = [name for name in unused if name.startswith(_MCP)][:_NAMED_TOOLS]
    own = [name for name in unused if not name.startswith(_MCP)][:_NAMED_TOOLS]
    # Without one of its own tools, a client's prefix is no longer the one that the provider caches for all users.
    shared = sum(each.shared for each in stakes.toolsets.values() if not each.sizes.keys().isdisjoint(own))
    for names, lost in ((servers, 0.0), (own, shared)):
        if names and (setting := _tools_setting(client, names)):
            each = words.number(round(sum(tokens[name] / requests[name] for name in names), -2))
            cost = "which costs" if len(names) == 1 else "which cost"
            why = f"{client} never called {words.listed(names, 'or')}, {cost} {each} tokens a request."
            yield Advice(sum(costs[name] for name in names) - lost, why, *setting)


def _tools_setting(client: str, names: list[str]) -> tuple[str, str] | None:
    """None where the client has no setting that removes these tools."""
    listed = json.dumps(names)
    if client == "Claude Code":
        return f'"permissions": {{"deny": {listed}}}', "in ~/.claude/settings.json"
    if client == "Gemini CLI":
        return f'"tools": {{"exclude": {listed}}}', "in ~/.gemini/settings.json"
    if client == "opencode":
        return f'"tools": {json.dumps(dict.fromkeys(names, False))}', "in opencode.json"
    if client == "Copilot":
        return f"--excluded-tools {' '.join(names)}", "on Copilot's command line"
    if client != "Codex":
        return listed, "taken out of the tools in its requests"
    if not names[0].startswith(_MCP):
        return None
    return "enabled = false", f"under {words.listed(list(map(_codex_table, names)), 'and')} in ~/.codex/config.toml"


def _codex_table(server: str) -> str:
    return f"[mcp_servers.{server.removeprefix(_MCP)}]"
