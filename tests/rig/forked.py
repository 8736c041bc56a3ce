"""Runs the mitmdump program in a process of its own, forked from one that has imported its libraries already.

The tests start many proxies, and those imports take over half of each start. Of Headroom, only the token vocabulary is
loaded beforehand, so the addon loads as it does for a user.
"""

import multiprocessing
import os
import runpy
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


class Forked:
    """As much of `subprocess.Popen` as the rig needs. Both output streams go to `stdout`."""

    def __init__(self, command, env):
        ours, theirs = _FORKS.Pipe(duplex=False)
        given = {"given": (list(map(str, command)), env, theirs)}
        self._process = _FORKS.Process(target=runpy.run_path, args=(__file__, given, "__main__"))
        self._process.start()
        theirs.close()
        with ours:
            self.stdout = os.fdopen(os.dup(ours.fileno()), errors="replace")
        self.pid = self._process.pid
        self.kill = self._process.kill
        self.terminate = self._process.terminate

    def wait(self, timeout):
        self._process.join(timeout)
        assert self._process.exitcode is not None, "the proxy is still running"
        return self._process.exitcode


def _become(command, env, output):
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output.fileno(), stream.fileno())
        stream.reconfigure(write_through=True)
    output.close()
    os.environ.clear()
    os.environ.update(env)
    os.umask(0o022)
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    _become(*globals()["given"])
