"""A real mitmdump, whose upstream is always the stand-in provider."""

import contextlib
import math
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx2

from tests.rig.forked import Forked
from tests.rig.script import PATIENCE

ADDON = Path(__file__).parents[2] / "headroom_addon.py"
REDIRECT = Path(__file__).with_name("redirect.py")
CLOCK = Path(__file__).with_name("clock.py")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, what):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)
    return value


def pass_time(seconds, provider, *proxies, asleep=False):
    """Move the clocks of the stand-in and of these proxies on, stopping to let each timer of a proxy do its work.

    `asleep` is a laptop with its lid shut: the time of day moves, and timers stand still.
    A proxy that restarts is back at the real time.
    """
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_connection(("127.0.0.1", each.clock_port))) for each in proxies]
        clocks = [stack.enter_context(each.makefile("rw")) for each in sockets]

        def move(state, step):
            provider.skipped += step
            for clock in clocks:
                print(state, step, file=clock, flush=True)
            return min((float(clock.readline()) for clock in clocks), default=math.inf)

        due = move("awake", 0)  # lets the proxies finish with the last reply
        if asleep:
            move("asleep", seconds)
            return
        while seconds > 0:
            step = min(max(due, 0), seconds)
            seconds -= step
            due = move("awake", step)


class Proxy:
    """`mitmdump -s headroom_addon.py`. `options` are mitmproxy's, and other keywords are Headroom's settings.

    `scripts=()` gives a bare mitmdump. With `forked`, it starts sooner, unless there is a `launcher`.
    """

    def __init__(
        self, server, folder, *, home=None, confdir=None, scripts=(ADDON,), options=None, forked=False, **settings
    ):
        self.server = server
        self.forked = forked
        self.home = home or folder / "home"
        self.confdir = confdir or folder / "mitmproxy"  # proxies that share one save making a CA
        self.scripts, self.options, self.settings = scripts, options or {}, settings
        self.launcher = []  # a command to run mitmdump under
        self.port = 0  # the system chooses at the first start, and a restart keeps it
        self.process = None
        self._lines = []

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def ca_file(self):
        return self.confdir / "mitmproxy-ca-cert.pem"

    @property
    def log(self):
        """All that the process has printed, in this run and earlier ones."""
        return "".join(self._lines)

    def launch(self):
        """Start the process without waiting for it."""
        command = [Path(sys.executable).with_name("mitmdump"), "--listen-host", "127.0.0.1", "-p", str(self.port)]
        options = {"confdir": self.confdir, "ssl_verify_upstream_trusted_ca": self.server.ca_file} | self.options
        for name, value in options.items():
            command += ["--set", name if value is None else f"{name}={value}"]
        for script in (CLOCK, *self.scripts, REDIRECT):
            command += ["-s", script]
        environment = {f"HEADROOM_{name.upper()}": str(value) for name, value in self.settings.items()} | {
            "HEADROOM_HOME": str(self.home),
            "HOME": str(self.confdir),
            "PATH": os.environ["PATH"],
            "PYTHONUNBUFFERED": "1",
            "RIG_PORTS": f"{self.server.tls_port} {self.server.plain_port}",
        }
        # The log goes through a pipe, so that a limit on the size of files does not silence it.
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        if self.forked and not self.launcher:
            self.process = Forked(command, environment)
        else:
            self.process = subprocess.Popen(
                [*self.launcher, *command], env=environment, umask=0o022, text=True, errors="replace", **pipes
            )
        self._reader = threading.Thread(target=self._read, args=[self.process.stdout], daemon=True)
        self._reader.start()

    def _read(self, output):
        with output:
            for line in output:
                self._lines.append(line)

    def start(self):
        seen = len(self.log)
        self.launch()
        self.port = int(self.logged(r"rig: listening on (\d+)", seen)[1])
        self.clock_port = int(self.logged(r"rig: clock on (\d+)", seen)[1])
        return self

    def wait(self):
        """The exit status, once the process has ended and its log is complete."""
        self._reader.join(PATIENCE)
        return self.process.wait(PATIENCE)

    def kill(self):
        """kill -9"""
        self.process.kill()
        self.wait()

    def restart(self, **settings):
        self.kill()
        self.settings |= settings
        return self.start()

    def logged(self, pattern, since=0):
        """Wait for the log to match, after its first `since` characters."""

        def found():
            return re.search(pattern, self.log[since:], re.IGNORECASE)

        try:
            eventually(lambda: found() or not self._reader.is_alive(), pattern)
        finally:
            assert found(), f"the log lacks {pattern!r}:\n{self.log[since:][-4000:]}"
        return found()

    def client(self, http2=False, login=None, trust=None, kind=httpx2.Client):
        """An HTTP client that goes through this proxy. It trusts only the proxy's CA, or the file `trust`."""
        context = ssl.create_default_context(cafile=trust or self.ca_file)
        proxy = httpx2.Proxy(self.url, auth=login)
        return kind(proxy=proxy, verify=context, http2=http2, timeout=PATIENCE, trust_env=False)
