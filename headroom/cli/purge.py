"""`headroom purge`: removes what Headroom has stored, file by file, since its home may hold the user's files too."""

import base64
import contextlib
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import click

from headroom.cache import running, tables
from headroom.config import HeadroomConfig, home, user_files
from headroom.launch import setup
from headroom.reports import words


class _Kind(NamedTuple):
    what: str
    folders: str  # a glob in the home folder
    paths: str  # a pattern for our files there
    serves_proxy: bool = False  # a proxy or its clients would fail without it


_KINDS = (
    _Kind(
        "originals, the ledger and what was learnt",
        "store-v*/*",
        r"store-v\d+/(ledger|originals|learning)(\.damaged-\d+)?/cache\.db(-wal|-shm|-journal)?",
    ),
    _Kind("the journal of savings", "journal-v*", r"journal-v\d+/\d{4}-\d\d-\d\d\.(jsonl|sums)"),
    _Kind("the status line's figures", "sessions-v*", r"sessions-v\d+/[0-9a-f]{32}\.json"),
    _Kind("proxy logs", "logs", r"logs/(proxy-\d{8}-\d{6}-\d+|service)\.log", serves_proxy=True),
    _Kind("certificate bundles", "bundles", r"bundles/[0-9a-f]{16}\.pem", serves_proxy=True),
    _Kind(
        "what a disabled service has left",
        "service",
        r"service/(pid|heirs|logins|settings\.json|[A-Z_]+\.pem)",
        serves_proxy=True,
    ),
    _Kind("notes of ports in use", "ports", r"ports/\d{1,5}", serves_proxy=True),
    _Kind(
        "the certificate authority",
        "ca*",
        r"ca(\.\w{8})?/mitmproxy-(ca(-cert)?\.(pem|p12|cer)|dhparam\.pem)",
        serves_proxy=True,
    ),
)
_WARNING = """\
Conversations in progress lose the record of what was sent for them. The next request of each costs a cache miss,
and the provider may refuse or drop its earlier reasoning, so finish them first.
Markers that are already in use can no longer be retrieved, and `headroom savings` starts from nothing."""


@click.command("purge")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--local", is_flag=True, help="Leave a shared store alone.")
def command(yes: bool, local: bool) -> None:
    """Remove everything that Headroom has stored.

    Your settings stay, and so does any file that Headroom did not write. While a proxy runs, or Headroom is enabled,
    its certificates and logs stay too.
    """
    config = None if local else HeadroomConfig.load()
    found = _removable()
    if not found and not (config and config.store):
        click.echo(f"Headroom has stored nothing{' else' if _in_use() else ''} in {home()}.")
        _say_what_stays()
        return
    click.echo("This removes:")
    for what, paths in found.items():
        click.echo(f"  {what}: {words.counted(len(paths), 'file')} in {home() / paths[0].relative_to(home()).parts[0]}")
    if config and config.store:
        url = urlsplit(config.store)
        server = url.netloc.rpartition("@")[2] or url.path  # without its password
        click.echo(f"  the entries of EVERYONE who uses the shared store at {server} (--local spares them)")
    click.echo(f"\n{_WARNING}\n")
    if not yes:
        click.confirm("Remove all of this?", abort=True)
    _remove([path for paths in _removable().values() for path in paths])  # a proxy may have started meanwhile
    with contextlib.suppress(OSError):  # a proxy that has ended leaves it empty
        (home() / "ports").rmdir()
    if config and config.store:
        click.echo(f"Removed {_clear_shared(config):,} entries from the shared store.")
    _say_what_stays()


def _in_use() -> str:
    """Why the proxy's own files must stay, and how to end that."""
    if setup.file().exists():
        return "Headroom is enabled. To remove them, run `headroom disable` and purge again"
    for proxy in running.proxies():
        return f"a proxy runs on port {proxy.port} (process {proxy.pid}). To remove them, purge again once it has ended"
    return ""


def _say_what_stays() -> None:
    if reason := _in_use():
        click.echo(f"The certificate authority, its bundles and the logs stay, since {reason}.")
    for path in user_files():
        click.echo(f"Your settings stay in {path}.")


def _removable() -> dict[str, list[Path]]:
    in_use = _in_use()
    found = {kind.what: _files(kind) for kind in _KINDS if not (in_use and kind.serves_proxy)}
    return {what: paths for what, paths in found.items() if paths}


def _files(kind: _Kind) -> list[Path]:
    candidates = home().glob(f"{kind.folders}/*")
    named = (path for path in candidates if re.fullmatch(kind.paths, str(path.relative_to(home()))))
    # A database goes after its side files, which a running proxy would otherwise pair with its new one.
    return sorted((path for path in named if (path.is_file() or path.is_fifo()) and _is_ours(path)), reverse=True)


def _is_ours(path: Path) -> bool:
    """Where a name alone could also be the user's."""
    if path.parent.name == "ports":
        return not path.stat().st_size or path.read_bytes().startswith(f"[{path.name}, ".encode())
    if path.parent == setup.folder():
        return path.with_name("heirs").exists()
    if not path.name.startswith("mitmproxy-"):
        return True
    try:
        certificate = path.with_name("mitmproxy-ca-cert.pem").read_bytes()
        return b"Headroom local CA" in base64.b64decode(certificate.split(b"-----")[2])
    except (OSError, IndexError, ValueError):
        return False


def _remove(paths: list[Path]) -> None:
    problems = []
    for path in paths:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            problems.append(f"{path} could not be removed: {error.strerror}.")
    for folder in sorted({folder for path in paths for folder in path.parents if home() in folder.parents})[::-1]:
        with contextlib.suppress(OSError):  # it holds something of the user's
            folder.rmdir()
    click.echo(f"Removed {words.counted(len(paths) - len(problems), 'file')}.")
    if problems:
        raise click.ClickException("\n".join(problems))


def _clear_shared(config: HeadroomConfig) -> int:
    from headroom.cache.redis_table import RedisTable

    shared = (tables.originals_table(config), tables.ledger_table(config))
    return sum(table.clear() for table in shared if isinstance(table, RedisTable))
