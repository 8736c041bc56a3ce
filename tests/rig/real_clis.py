"""Real agent CLIs from npm, and a sandbox to run them in.

from tests.rig.real_clis import real_cli, sandbox  # noqa: F401

def test_it_starts(real_cli, sandbox):
    assert sandbox.run([real_cli("claude"), "--version"]).returncode == 0

The sandbox cannot reach the test's own servers. To use one, start it in a function that `sandbox.call` runs.
"""

import fcntl
import functools
import inspect
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PINS = {
    "claude": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.4"),
    "gemini": ("@google/gemini-cli", "0.72.0"),
    "opencode": ("opencode-ai", "1.19.5"),
    "copilot": ("@github/copilot", "1.0.102"),
}
FAKE_KEYS = {"ANTHROPIC_API_KEY": "sk-ant-api03-fake", "CODEX_API_KEY": "sk-fake", "GEMINI_API_KEY": "fake"}
_CALL = "import json, runpy, sys; runpy.run_path(sys.argv[1])[sys.argv[2]](*json.loads(sys.argv[3]))"


def _lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def install(name):
    """The program of a pinned CLI, installed into .tools/ on first use."""
    package, version = PINS[name]
    prefix = ROOT / ".tools" / f"{name}-{version}"
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "ready").exists():
            npm = shutil.which("npm") or _lacking("npm")
            quiet = ["--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run([npm, "install", "--prefix", prefix, *quiet, f"{package}@{version}"], check=True)
            (prefix / "ready").touch()
    return prefix / "node_modules/.bin" / name


@functools.cache
def _namespace():
    """A prefix that runs a command with no network but its own loopback, or None. No process outlives the command."""
    script = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"; exit'  # the shell stays, to reap orphans
    for flags in ("-n", "-rn"):
        prefix = ["unshare", flags, "--pid", "--kill-child", "--mount-proc", "sh", "-c", script, "sh"]
        if shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return prefix
    return None


class Sandbox:
    """Fake keys, a fresh HOME, a cleared environment and a loopback-only network. Commands start in `work`."""

    def __init__(self, folder):
        self.prefix = _namespace() or _lacking("a network namespace (unshare and ip)")
        self.home, self.work, temporary = folder / "home", folder / "work", folder / "tmp"
        for each in (self.home, self.work, temporary):
            each.mkdir(parents=True, exist_ok=True)
        self.environment = FAKE_KEYS | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "TMPDIR": str(temporary),
            "HEADROOM_HOME": str(folder / "headroom"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "DISABLE_AUTOUPDATER": "1",
        }

    def run(self, command, env=None, input="", timeout=120):
        """A CompletedProcess, with its output as text. `env` is added to the environment."""
        environment = self.environment | (env or {})
        options = {"cwd": self.work, "input": input, "timeout": timeout, "capture_output": True, "text": True}
        return subprocess.run([*self.prefix, *command], env=environment, **options)

    def call(self, function, *arguments, **options):
        """Run a top-level function inside, and fail if it raises. Arguments travel as JSON, paths as strings."""
        where = [inspect.getfile(function), function.__name__, json.dumps(arguments, default=str)]
        env = {"PYTHONPATH": str(ROOT)} | options.pop("env", {})
        done = self.run([sys.executable, "-c", _CALL, *where], env, **options)
        assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
        return done


@pytest.fixture
def real_cli():
    """A function from a name in PINS to the path of that program."""
    return install


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path / "sandbox")
