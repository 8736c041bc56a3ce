"""A real systemd user manager, for use inside `Sandbox.call`. It sees a control group of its own, and no other."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.rig import PATIENCE, eventually

PROGRAM = shutil.which("systemd", path="/usr/lib/systemd:/lib/systemd")

# $1 is the group. The mounts are private to the manager.
_START = """
echo 0 > "$1/cgroup.procs" && exec unshare --mount --cgroup sh -ec '
mount -t tmpfs none /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run; mkdir -p /run/systemd/system
exec "$0" --user' "$2"
"""


def _hierarchy():
    """This process's own group in the unified hierarchy, if it may make groups there."""
    own = next((line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")), "")
    for root in ("/sys/fs/cgroup", "/sys/fs/cgroup/unified"):
        if Path(root, "cgroup.controllers").exists() and os.access(root + own, os.W_OK):
            return Path(root + own)
    return None


def can_start():
    return bool(PROGRAM and os.geteuid() == 0 and _hierarchy())


@contextlib.contextmanager
def user_manager(environment):
    """Runs from login to logout. `environment` gains the variable by which systemctl finds it."""
    # The manager's socket is in this folder, and under the test's own its path would exceed the limit of 108 bytes.
    environment["XDG_RUNTIME_DIR"] = tempfile.mkdtemp(prefix="headroom-run-", dir="/tmp")
    group = Path(tempfile.mkdtemp(prefix="headroom-test-", dir=_hierarchy()))
    own = {name: environment[name] for name in ("HOME", "PATH", "XDG_RUNTIME_DIR")}
    manager = subprocess.Popen(["sh", "-c", _START, "sh", group, PROGRAM], env=own)
    try:
        ask = ["systemctl", "--user", "show-environment"]
        eventually(lambda: subprocess.run(ask, env=own, capture_output=True).returncode == 0, "systemd to answer")
        yield
    finally:
        manager.terminate()
        manager.wait(PATIENCE)
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()
        shutil.rmtree(environment["XDG_RUNTIME_DIR"])
