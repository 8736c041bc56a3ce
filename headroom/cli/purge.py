"""`headroom purge`: removes what Headroom has stored, file by file, since its home may hold the user's files too."""

import base64
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import click

from headroom.cache import tables
from headroom.config import HeadroomConfig, home, user_file
from headroom.reports import words

# What it is: its folders, as a glob in the home folder, and the paths of our files there.
_OURS = {
    "originals, the ledger and what was learnt": (
        "store-v*/*",
        r"store-v\d+/(ledger|originals|learning)(\.damaged-\d+)?/cache\.db(-wal|-shm|-journal)?",
    ),
    "the journal of savings": ("journal-v*", r"journal-v\d+/\d{4}-\d\d-\d\d\.jsonl"),
    "proxy logs": ("logs", r"logs/proxy-\d{8}-\d{6}-\d+\.log"),
    "certificate bundles": ("bundles", r"bundles/[0-9a-f]{16}\.pem"),
    "notes of ports in use": ("ports", r"ports/\d{1,5}"),
    "the certificate authority": ("ca*", r"ca(\.\w{8})?/mitmproxy-(ca(-cert)?\.(pem|p12|cer)|dhparam\.pem)"),
}
_WARNING = """\
Conversations in progress lose the record of what was sent for them. The next request of each costs a cache miss,
and the provider may refuse or drop its earlier reasoning, so finish them first and stop any running proxy.
Markers that are already in use can no longer be retrieved, and `headroom savings` starts from nothing."""


@click.command("purge")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--local", is_flag=True, help="Leave a shared store alone.")
def command(yes: bool, local: bool) -> None:
    """Remove everything that Headroom has stored.

    Your settings stay, and so does any file that Headroom did not write.
    """
    found = {what: paths for what, place in _OURS.items() if (paths := list(_files(*place)))}
    config = None if local else HeadroomConfig.load()
    if not found and not (config and config.store):
        click.echo(f"Headroom has stored nothing in {home()}.")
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
    _remove([path for paths in found.values() for path in paths])
    with contextlib.suppress(OSError):  # a proxy that has ended leaves it empty
        (home() / "ports").rmdir()
    if config and config.store:
        click.echo(f"Removed {_clear_shared(config):,} entries from the shared store.")
    if user_file().exists():
        click.echo(f"Your settings stay in {user_file()}.")


def _files(folders: str, pattern: str) -> Iterator[Path]:
    paths = [path for path in home().glob(f"{folders}/*") if re.fullmatch(pattern, str(path.relative_to(home())))]
    return (path for path in paths if path.is_file() and _is_ours(path))


def _is_ours(path: Path) -> bool:
    """Where a name alone could also be the user's."""
    if path.parent.name == "ports":
        return not path.stat().st_size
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
