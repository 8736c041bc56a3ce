"""`headroom replay`: what Headroom would have saved on past conversations."""

import json
from collections.abc import Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress, TextColumn

from headroom.config import HeadroomConfig
from headroom.printable import one_line
from headroom.reports import files, page, reporting, tables, words
from headroom.reports.replay import Replay, throwaway_home
from headroom.reports.savings import verdict
from headroom.reports.terminal import Terminal

_KINDS = "a transcript of Claude Code, Codex or Gemini CLI, or a mitmproxy flow file"


@click.command("replay")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@reporting.options
def command(paths: tuple[Path, ...], since: float, as_json: bool, html: Path | None) -> None:
    """Estimate the saving on your past conversations.

    PATH is a transcript of Claude Code, Codex or Gemini CLI, a mitmproxy flow file, or a folder that holds some.
    Without one, the agents' own folders are searched. Nothing is sent anywhere, and nothing is stored.
    """
    config, places, period = HeadroomConfig.load(), paths or files.usual_folders(), reporting.period(since)
    with throwaway_home():
        replay = Replay(config, since)
        _run(replay, [path for path in files.find(places) if path.stat().st_mtime >= since], named=paths)
    each = {name: trial.savings for name, trial in replay.trials.items()}
    chosen, remarks = each[config.profile], list(replay.remarks())
    if not chosen.total.requests:
        where = ", ".join(map(str, places))
        message = f"Found no conversation to replay in {where} {period}".rstrip() + f". Name {_KINDS}."
        raise click.ClickException(one_line(" ".join([message, *remarks])))
    scope = f"{words.counted(replay.files, 'file')} {period}".rstrip() + f", with the {config.profile} profile"
    if html:
        find = replay.trials[config.profile].comparison
        reporting.save(html, page.render(chosen, find, scope, [tables.profiles(each)], remarks))
    if as_json:
        profiles = {name: tables.as_json(savings, "client") for name, savings in each.items()}
        counts = {"files": replay.files, "skipped": +replay.skipped, "requests_with_estimated_usage": replay.guessed}
        click.echo(json.dumps({**counts, "profiles": profiles}, indent=2))
        return
    out = Terminal()
    out.say(f"On {words.counted(chosen.total.requests, 'request')} in {scope}, Headroom {verdict(chosen)}.", "bold")
    out.table(tables.profiles(each))
    out.table(tables.breakdown(chosen, "client"))
    out.say()
    for note in [*remarks, *tables.notes(chosen)]:
        out.say(note)


def _run(replay: Replay, paths: Sequence[Path], named: Sequence[Path]) -> None:
    console, expected = Console(stderr=True), {path.resolve() for path in named}
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[requests]:,} requests"))
    sizes, requests = {path: path.stat().st_size for path in paths}, 0
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Replaying", total=sum(sizes.values()), requests=0)
        for path, size in sizes.items():
            before = requests
            for _ in replay.run(path):
                requests += 1
                progress.update(task, requests=requests)
            progress.advance(task, size)
            if requests == before and path in expected:
                console.print(one_line(f"{path} holds no request that can be replayed."), markup=False, soft_wrap=True)
