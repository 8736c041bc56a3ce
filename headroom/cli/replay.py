"""`headroom replay`: what Headroom would have saved on past conversations."""

import gc
import time
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click
from rich.console import Console
from rich.progress import Progress, TextColumn

from headroom.config import ConfigError, HeadroomConfig, Profile
from headroom.launch import setup
from headroom.printable import one_line
from headroom.providers import prices
from headroom.reports import data, files, reporting, tables, words
from headroom.reports.baseline import HOUR_S, Terms
from headroom.reports.replay import Replay
from headroom.reports.report import Report
from headroom.reports.savings import Savings

_KINDS = "a transcript of Claude Code, Codex or Gemini CLI, or a mitmproxy flow file"
_UNREAD = (
    "Replay cannot read the conversations of opencode, Copilot CLI or any other client. "
    "It counts those only from a mitmproxy flow file."
)
_OBJECTS_PER_COLLECTION = 200_000  # at Python's own rate, an eighth of the time goes to looking for garbage
_LIFETIMES_S = {"5m": 300, "1h": HOUR_S}
_AGENTS = {
    "Claude Code": "claude",
    "Codex": "codex",
    "Gemini CLI": "gemini",
    "opencode": "opencode",
    "Copilot": "copilot",
}


def _priced(_context: click.Context, _parameter: click.Parameter, model: str) -> str:
    if model and prices.of_model(model, "", time.time()) is None:
        raise click.BadParameter(f"No price is known for {model!r}. Give the API's name, such as claude-opus-5-6.")
    return model


@click.command("replay")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@reporting.options
@click.option("--model", default="", metavar="NAME", callback=_priced, help="Price every request as this model's.")
@click.option("--cache", type=click.Choice(list(_LIFETIMES_S)), help="Assume this lifetime for Anthropic's cache.")
@click.option("--all-profiles", is_flag=True, help="Compare the three profiles. This takes longer.")
def command(
    paths: tuple[Path, ...],
    by: str | None,
    since: float,
    as_json: bool,
    html: Path | None,
    model: str,
    cache: str | None,
    all_profiles: bool,
) -> None:
    """Estimate the saving on your past conversations.

    PATH is a transcript of Claude Code, Codex or Gemini CLI, a mitmproxy flow file, or a folder that holds some.
    Without one, the agents' own folders are searched. Nothing is sent anywhere, and nothing is stored.
    """
    config = HeadroomConfig.load()
    places = paths or files.usual_folders()
    profiles = get_args(Profile) if all_profiles else [config.profile]
    replay = Replay(config, profiles, Terms(model, _LIFETIMES_S.get(cache or "", 0)), since)
    _run(replay, [path for path in files.find(places) if path.stat().st_mtime >= since], named=paths)
    replay.end()

    period = reporting.period(since)
    remarks = [*replay.remarks(), _UNREAD]
    if not replay.clients and replay.saw_headroom:
        raise click.ClickException(one_line(" ".join(["Nothing is left to replay.", *remarks])))
    if not replay.clients:
        where = ", ".join(map(str, places))
        message = f"Found no conversation to replay in {where} {period}".rstrip() + f". Name {_KINDS}."
        raise click.ClickException(one_line(" ".join([message, *remarks])))

    each: dict[str, Savings] = {name: Savings(trial.records, replayed=True) for name, trial in replay.trials.items()}
    scope = [f"on {words.counted(replay.clients.total(), 'request')} in {words.counted(replay.files, 'file')} {period}"]
    if model:
        scope.append(f"priced as {model}")
    if cache:
        scope.append(f"with a {cache} cache")
    scope.append(f"with the {config.profile} profile")
    report = Report(
        each[config.profile],
        replay.trials[config.profile].archive.comparison,
        scope=", ".join(map(str.strip, scope)),
        leading=[tables.profiles(each)] if all_profiles else [],
        remarks=remarks,
        next_step=_next_step(replay, each[config.profile], config),
        data={
            "files": replay.files,
            "skipped": +replay.skipped,
            "requests_with_estimated_usage": replay.estimated,
            "profiles": {name: data.as_json(savings, by or "client") for name, savings in each.items()},
        },
    )
    reporting.show(report, by, as_json, html)


def _next_step(replay: Replay, savings: Savings, config: HeadroomConfig) -> str:
    if (savings.total.net.real or savings.total.net.imag) <= 0:
        return "Headroom would not have paid on these conversations. Replay some longer ones before you turn it on."
    agent = next((_AGENTS[client] for client, _ in replay.clients.most_common() if client in _AGENTS), "")
    step = "Next: `headroom proxy` starts Headroom, and says how to point your client at it."
    if _is_enabled(agent):
        step = "Next: Headroom is enabled already, and `headroom savings` shows what it has really saved."
    elif agent:
        step = (
            f"Next: `headroom enable {agent}` turns Headroom on, or `headroom wrap {agent}` tries it for one session."
        )
    if replay.logins and not config.subscriptions:
        step += (
            " Under a subscription login, it also needs HEADROOM_SUBSCRIPTIONS=1, if your vendor's terms allow that."
        )
    return step


def _run(replay: Replay, paths: Sequence[Path], named: Sequence[Path]) -> None:
    console = Console(stderr=True)
    expected = {path.resolve() for path in named}
    sizes = {path: path.stat().st_size for path in paths}
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[requests]:,} requests"))
    done = 0
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Replaying", total=sum(sizes.values()), requests=0)
        for path, size in sizes.items():
            share = 0.0
            for share in replay.run(path):
                progress.update(task, completed=done + share * size, requests=replay.clients.total())
            done += size
            if not share and path in expected:
                console.print(one_line(f"{path} holds no request that can be replayed."), markup=False, soft_wrap=True)


def _is_enabled(agent: str) -> bool:
    try:
        enabled = setup.load()
    except (ConfigError, OSError):  # no reason to withhold the report; `headroom enable` will name the cause
        return False
    return enabled is not None and agent in (*enabled.edits, *enabled.aliases)
