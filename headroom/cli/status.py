"""`headroom status`: whether Headroom runs, who comes through it, and what that saved today."""

import time
from collections.abc import Iterator, Mapping
from datetime import date, datetime

import click

from headroom.cache import running
from headroom.launch import agents, setup, state
from headroom.printable import one_line
from headroom.reports import savings, words

_KINDS = {"service": "The service", "wrap": "`headroom wrap`", "proxy": "`headroom proxy`", "addon": "The addon"}
_UNITS_S = {"day": 86_400, "hour": 3600, "minute": 60}


@click.command("status")
def command() -> None:
    """Say whether Headroom runs, and which agents come through it.

    The exit status is 1 if Headroom is enabled and its service is down.
    """
    service = state.service()
    proxies = running.proxies()
    for line in _proxy_lines(service, proxies):
        click.echo(line)
    rows = list(_agent_rows({proxy.port for proxy in proxies}, savings.of_journal().last_seen))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.echo()
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    click.echo(f"\n{_today()}")
    if service and not service.proxy:
        raise SystemExit(1)


def _proxy_lines(service: state.Service | None, proxies: list[running.Proxy]) -> Iterator[str]:
    if service and not service.proxy:
        yield f"The service is NOT running, so agents that are pointed at port {service.port} cannot connect."
        yield "Run `headroom enable --start` to start it, or `headroom disable` to do without it."
    elif not proxies:
        yield "Headroom is not running. `headroom enable` turns it on, and `headroom wrap AGENT` does so for one run."
    for pid, proxy in {proxy.pid: proxy for proxy in proxies}.items():
        ports = ", ".join(str(each.port) for each in proxies if each.pid == pid)
        kind = _KINDS.get(proxy.kind, "Headroom")
        yield f"{kind} is running on port {ports} (process {pid}, started {_ago(proxy.started)})."
    if unseen := state.unseen_variables():
        yield one_line(f"{unseen} {state.how_to_set()}")
    if outlived := state.outlived_variables():
        yield one_line(outlived)


def _agent_rows(live_ports: set[int], last_seen: Mapping[str, float]) -> Iterator[tuple[str, str, str]]:
    yield "Agent", "Pointed at Headroom", "Last came through"
    pointed = state.pointed_agents()
    enabled = setup.load()
    aliases = enabled.aliases if enabled else []
    others = dict(last_seen)
    for name in agents.AGENTS:
        # The journal has clients by their full names: "Claude Code" for claude.
        seen = [others.pop(client) for client in list(others) if client.lower().partition(" ")[0] == name]
        if name not in pointed:
            route = "through your alias, if you set it" if name in aliases else "no"
        elif pointed[name] in live_ports:
            route = f"yes, port {pointed[name]}"
        else:
            route = f"yes, but port {pointed[name]} is down"
        yield name, route, _ago(max(seen)) if seen else "never"
    for client, moment in sorted(others.items()):
        yield one_line(client or "unknown"), "", _ago(moment)


def _today() -> str:
    today = savings.of_journal(datetime.combine(date.today(), datetime.min.time()).timestamp())
    if not today.total.requests:
        return "No request has come through today."
    return one_line(f"Today, in {words.counted(today.total.requests, 'request')}, Headroom {savings.verdict(today)}.")


def _ago(moment: float) -> str:
    elapsed = time.time() - moment
    for unit, seconds in _UNITS_S.items():
        if elapsed >= seconds:
            return f"{words.counted(int(elapsed // seconds), unit)} ago"
    return "just now"
