"""`headroom doctor`: checks the setup, and says why recent requests saved nothing."""

import http.client
import os
import platform
import shlex
import shutil
import ssl
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import click

from headroom.cache import journal, running
from headroom.cache.tables import ledger_table, originals_table, store_folder
from headroom.config import HeadroomConfig, home, ignored_files, user_file, user_files
from headroom.launch import ports, selftest, service, state, trust
from headroom.launch.agents import AGENTS
from headroom.launch.company import Company
from headroom.launch.wiring import leave_outer_wrap
from headroom.printable import printable
from headroom.reports import savings, words
from headroom.urls import address_of

_RECENT_DAYS = 7
_MARKS = {
    True: click.style("ok  ", fg="green"),
    False: click.style("FAIL", fg="red"),
    None: click.style("?   ", fg="yellow"),
}
_REINSTALL = "Install Headroom again, in a virtual environment of its own, with Python 3.12 or newer."


class _Fault(Exception):
    def __init__(self, what: str, fix: str) -> None:
        self.what = what
        self.fix = fix


@contextmanager
def _fixed_by(fix: str, *more_errors: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (OSError, ValueError, ImportError, *more_errors)
    try:
        yield
    except errors as error:
        raise _Fault(str(error), fix) from None


@click.command("doctor")
@click.option(
    "--port", type=click.IntRange(1, 65535), default=ports.DEFAULT, show_default=True, help="The port to check."
)
@click.option("--live", is_flag=True, help="Instead, try Headroom on Anthropic's API with your key. It asks first.")
@click.option("--model", default="claude-opus-5-6", show_default=True, help="The model for --live.")
@click.option("--yes", is_flag=True, help="Run --live without asking.")
def command(port: int, live: bool, model: str, yes: bool) -> None:
    """Check the setup, and say why requests saved nothing.

    Without --live it sends nothing to a provider. The exit code is 1 if a check fails.
    """
    leave_outer_wrap()
    if live:
        sys.exit(0 if _live(model, yes) else 1)
    checks: dict[str, Callable[[], str]] = {
        "Interpreter": _interpreter,
        "Settings": _settings,
        "Store": _store,
        "CA": _authority,
        "Network": _network,
        "Port": lambda: _port(port),
        "Service": _service,
        "Clients": _clients,
        "End to end": _end_to_end,
        "Requests": _requests,
    }
    passed = [_report(name, check) for name, check in checks.items()]
    sys.exit(0 if all(passed) else 1)


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        _print(name, True, check())
    except _Fault as fault:
        _print(name, False, f"{fault.what}\nFix: {fault.fix}")
        return False
    return True


def _print(name: str, passed: bool | None, text: str) -> None:
    click.echo(f"{_MARKS[passed]} {name:<12}" + printable(text).replace("\n", "\n" + " " * 17))


def _live(model: str, agreed: bool) -> bool:
    from headroom.launch.live import Trial
    from headroom.launch.live_api import Api, UnavailableError

    try:
        api = Api(HeadroomConfig.load(), model)
        click.echo(printable(api.offer))
        if not agreed:
            click.confirm("Send it?", abort=True)
        all_worked = True
        with tempfile.TemporaryDirectory() as folder:
            for finding in Trial(api, Path(folder)).findings():
                _print(*finding)
                all_worked = all_worked and bool(finding.worked)
    except (UnavailableError, OSError) as error:
        raise click.ClickException(printable(f"The live check cannot go on: {error}")) from None
    click.echo(f"It cost {100 * api.spent:.0f} cents at list prices.")
    return all_worked


def _interpreter() -> str:
    with _fixed_by(_REINSTALL):
        version = metadata.version("mitmproxy")
    # Standalone builds of mitmproxy bring their own Python, which cannot import Headroom.
    other = shutil.which("mitmdump")
    foreign = other and Path(other).resolve().parent != Path(sysconfig.get_path("scripts")).resolve()
    note = f"\n{other} belongs to another installation: use `headroom proxy` in its place." if foreign else ""
    return f"Python {platform.python_version()} and mitmproxy {version}, in {sys.prefix}{note}"


def _settings() -> str:
    from headroom.proxy.pipeline import Pipeline

    with _fixed_by("Correct or remove that setting."):
        config = HeadroomConfig.load()
        Pipeline(config)  # loads the user's interceptors
    if ignored := ignored_files():
        fix = f"Put the settings in {user_file()}, as YAML, and remove what is not read."
        raise _Fault(f"Headroom does not read {' or '.join(map(str, ignored))}.", fix)
    logins = "shortened" if config.subscriptions else "left alone"
    source = ", ".join(map(str, user_files())) or f"no file at {user_file()}"
    return f"{config.profile} profile, subscription logins {logins} ({source})"


def _store() -> str:
    with _fixed_by("Correct the settings first."):
        config = HeadroomConfig.load()
    local_fix = f"Make {home()} writable and free some space there, or set HEADROOM_HOME to another folder."
    with _fixed_by("Start that server, or correct the `store` setting." if config.store else local_fix):
        for table in (ledger_table(config), originals_table(config)):
            table.put({"doctor": b"ok"})
    if config.store:
        return "the shared server accepts writes"
    if store_folder().stat().st_mode & 0o077:
        raise _Fault(f"Other users can open {store_folder()}.", f"chmod -R go= {shlex.quote(str(store_folder()))}")
    return f"{store_folder()} accepts writes, with {shutil.disk_usage(store_folder()).free / 1e9:,.1f} GB free"


def _authority() -> str:
    from cryptography import x509

    renew = f"Remove {trust.authority_folder()}. Headroom then makes a new CA, if it can write to {home()}."
    with _fixed_by(renew):
        trust.create_authority()
        pem = trust.certificate_file().read_bytes().strip()
        expiry = x509.load_pem_x509_certificate(pem).not_valid_after_utc
        if pem not in trust.key_file().read_bytes():
            raise ValueError(f"{trust.certificate_file()} does not belong to {trust.key_file()}.")
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(trust.key_file())
    if expiry < datetime.now(UTC):
        raise _Fault(f"It expired on {expiry:%Y-%m-%d}.", renew)
    if trust.key_file().stat().st_mode & 0o077:
        raise _Fault(f"Other users can read its key, {trust.key_file()}.", renew)
    return f"{trust.certificate_file()}, valid until {expiry:%Y-%m-%d}"


def _network() -> str:
    with _fixed_by("Correct or unset that variable."):
        company = Company(os.environ)
    named = [name for name in trust.VARIABLES if os.environ.get(name)]
    if empty := [name for name in named if not trust.certificates(os.environ[name])]:
        raise _Fault(f"No certificate is found at {', '.join(empty)}.", "Name a file of PEM certificates, or unset it.")
    way = f"through {address_of(company.proxies['https'])}" if "https" in company.proxies else "directly"
    roots = "the system's roots and those of your variables" if named else "the system's roots"
    lines = [f"providers are reached {way}, trusting {roots}"]
    if around := [agent.host for agent in AGENTS.values() if company.bypasses(agent.host, 443)]:
        lines.append(f"NO_PROXY covers {', '.join(around)}: requests there go around `headroom wrap`.")
    return "\n".join(lines)


def _port(port: int) -> str:
    problem = ports.problem("127.0.0.1", port)
    if problem and not running.on_port(port):
        raise _Fault(problem, "Give `headroom proxy` and `headroom doctor` another --port. `wrap` finds its own.")
    return problem or f"{port} is free for `headroom proxy`"


def _service() -> str:
    with _fixed_by("Run `headroom enable` or `headroom disable`."):
        enabled = state.service()
    if not enabled:
        return "not enabled. `headroom enable` keeps Headroom on all the time"
    if not enabled.proxy:
        fix = f"Run `headroom enable --start`, or `headroom disable`. Its log is {service.log()}."
        raise _Fault(f"It is not running, so agents that are pointed at port {enabled.port} cannot connect.", fix)
    if unseen := state.unseen_variables():
        raise _Fault(unseen, state.how_to_set())
    return f"running on port {enabled.port}, as process {enabled.proxy.pid}\n{state.outlived_variables()}".strip()


def _clients() -> str:
    found = {name: shutil.which(name) for name in AGENTS}
    return "\n".join(
        f"{name}: {path or f'not installed (npm install -g {AGENTS[name].package})'}" for name, path in found.items()
    )


def _end_to_end() -> str:
    fix = f"Allow connections to 127.0.0.1 in your firewall. If they are allowed: {_REINSTALL}"
    with _fixed_by(fix, selftest.SelfTestError, click.ClickException, http.client.HTTPException):
        selftest.run()
    return "a proxy started, its certificate was trusted, a log was shortened and its original retrieved"


def _requests() -> str:
    with _fixed_by(f"Make {journal.folder()} readable, or remove it."):
        records = journal.read(time.time() - _RECENT_DAYS * 24 * 3600)
    if not records:
        return (
            f"none in the last {_RECENT_DAYS} days. Use `headroom enable` or `headroom wrap`.\n"
            "If you did, your agent uses a host that is missing from the `hosts` setting, or a proxy of its own."
        )
    reasons = Counter((record.client or "unknown client", record.reason) for record in records if record.reason)
    lines = [
        f"{words.counted(count, 'request')} from {client} saved nothing, since {reason}"
        for (client, reason), count in reasons.most_common(10)
    ]
    return "\n".join([f"in the last {_RECENT_DAYS} days, {savings.summary(records)}", *lines])
