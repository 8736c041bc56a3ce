"""What starts the service at login and after a crash: systemd's user manager, launchd, or nothing."""

import contextlib
import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

from headroom.cache import running
from headroom.config import home
from headroom.launch import child, logins, ports, service
from headroom.launch.setup import Setup

_START_S = 30


class ManagerError(OSError):
    pass


def _command() -> list[str]:
    return child.command("headroom.launch.service", str(home()))


def _run(*command: str) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if done.returncode:
        raise ManagerError(f"`{' '.join(command)}` failed: {done.stderr.strip() or done.returncode}")


def _works(*command: str) -> bool:
    with contextlib.suppress(OSError):
        _run(*command)
        return True
    return False


class Manager:
    """None at all: the service is a process in the background, until the machine stops."""

    name = ""

    def file(self) -> Path | None:
        return None

    def is_installed(self) -> bool:
        """Whether it would start this installation of Headroom, with this home folder."""
        return True

    def install(self) -> None:
        pass

    def uninstall(self) -> None:
        """A service that is running goes on."""

    def start(self) -> None:
        quiet = subprocess.DEVNULL
        subprocess.Popen(_command(), cwd="/", stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)

    def stop(self) -> None:
        if process := service.process():
            with contextlib.suppress(psutil.NoSuchProcess):
                ending = [process, *process.children()]
                process.terminate()
                psutil.wait_procs(ending, timeout=5)


class _WithFile(Manager):
    def file(self) -> Path:
        raise NotImplementedError

    def content(self) -> bytes:
        raise NotImplementedError

    def is_installed(self) -> bool:
        return self.file().exists() and self.file().read_bytes() == self.content()

    def install(self) -> None:
        self.file().parent.mkdir(parents=True, exist_ok=True)
        self.file().write_bytes(self.content())

    def uninstall(self) -> None:
        self.file().unlink(missing_ok=True)


class Systemd(_WithFile):
    name = "systemd"
    _UNIT = "headroom.service"

    def file(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "systemd/user", self._UNIT).expanduser()

    def content(self) -> bytes:
        # ":" in front of the program keeps systemd from expanding $NAME.
        words = ['"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") + '"' for word in _command()]
        return os.fsencode(f"""\
# Written by `headroom enable`, and removed by `headroom disable`.
[Unit]
Description=Headroom, a proxy that shortens what coding agents send
StartLimitIntervalSec=0

[Service]
ExecStart=:{" ".join(words)}
Restart=always
RestartSec=1
# It exits with 0 only once it has been disabled.
RestartPreventExitStatus=0

[Install]
WantedBy=default.target
""")

    def install(self) -> None:
        super().install()
        _run("systemctl", "--user", "enable", str(self.file()))  # by path, since the manager may look elsewhere

    def uninstall(self) -> None:
        _works("systemctl", "--user", "disable", self._UNIT)
        (self.file().parent / "default.target.wants" / self._UNIT).unlink(missing_ok=True)  # if it did not answer
        super().uninstall()
        _works("systemctl", "--user", "daemon-reload")

    def start(self) -> None:
        _run("systemctl", "--user", "start", self._UNIT)

    def stop(self) -> None:
        _works("systemctl", "--user", "stop", self._UNIT)
        super().stop()


class Launchd(_WithFile):
    name = "launchd"
    _LABEL = "local.headroom.proxy"

    def file(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self._LABEL}.plist"

    def content(self) -> bytes:
        job = {
            "Label": self._LABEL,
            "ProgramArguments": _command(),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},  # it exits with 0 only once it has been disabled
            "ThrottleInterval": 1,
            "ProcessType": "Interactive",  # others are throttled, and an agent waits for each request
            "SoftResourceLimits": {"NumberOfFiles": 4096},
        }
        return plistlib.dumps(job)

    @staticmethod
    def domain() -> str:
        return f"gui/{os.getuid()}"

    def start(self) -> None:
        if not _works("launchctl", "kickstart", f"{self.domain()}/{self._LABEL}"):
            _run("launchctl", "bootstrap", self.domain(), str(self.file()))

    def stop(self) -> None:
        _works("launchctl", "bootout", f"{self.domain()}/{self._LABEL}")
        super().stop()


def available() -> Manager:
    if sys.platform == "darwin" and _works("launchctl", "print", Launchd.domain()):
        return Launchd()
    if shutil.which("systemctl") and _works("systemctl", "--user", "show-environment"):
        return Systemd()
    return Manager()


def named(name: str) -> Manager:
    return {Systemd.name: Systemd, Launchd.name: Launchd}.get(name, Manager)()


def start(enabled: Setup) -> None:
    """Start the service unless it runs, and wait until it answers. Raises OSError."""
    if running.on_port(enabled.port):
        return
    if ports.is_anothers(enabled.port):
        raise OSError(
            f"Headroom's service cannot start, since another program has port {enabled.port}. End that, or run "
            "`headroom disable`, and then `headroom enable --port` with another."
        )
    whole = logins.completed(enabled, os.environ)
    if whole.withheld and not service.has_proxy():
        raise OSError(logins.request(whole))
    for tick in range(_START_S * 10):
        if running.on_port(enabled.port):
            return
        logins.hand_over(enabled, os.environ)
        if tick % 50 == 0 and not service.process():  # one that was just ending has gone by the second time
            named(enabled.manager).start()
        time.sleep(0.1)
    raise OSError(f"Headroom's service did not start. Its log is {service.log()}:\n{child.end_of(service.log())}")
