"""Conversations and proxies that the tests of reports share."""

import sys
import time
from pathlib import Path

from headroom.cache import journal
from tests.rig import RARE_LINE, Proxy, Retrieve, Think, eventually, free_port, job_log, shell

HOSTILE = '</pre><script>document.title="owned"</script><img src="http://127.0.0.1:9/x"> \x1b]0;owned\x07 [red]{{7*7}}'
PASSWORD = "only-for-this-test"


def hostile_log():
    return job_log().replace(RARE_LINE, f"{RARE_LINE} {HOSTILE}")


def converse(agent, provider, log):
    """Four requests: the second brings `log` and has a hidden round, and the third brings another log."""
    provider.script([Think(), shell()])
    agent.start()
    provider.script([Think(), "Looking. ", Retrieve(query="pallet")], [Think(), "One is heavy.", shell()])
    agent.answer(log)
    hash_ = provider.last.hashes[0]
    provider.script([Think(), shell()], "All done.")
    agent.answer(job_log(200))
    agent.answer("ok")
    return hash_


def records(count):
    return eventually(lambda: len(found := journal.read()) >= count and found, f"{count} records")


def cached(request):
    request["cache_control"] = {"type": "ephemeral"}


def record(**fields):
    """A request for claude-opus-5-5, whose prices a million tokens are 4, 0.20 read, 5 or 8 written, and 20 out."""
    return journal.Record(**{"model": "claude-opus-5-5", "status": 200, "time": time.time()} | fields)


class Mitmweb(Proxy):
    def __init__(self, server, folder, options=None, **keywords):
        self.web_port = free_port()
        web = {"web_port": self.web_port, "web_open_browser": "false", "web_password": PASSWORD}
        super().__init__(server, folder, options=web | (options or {}), **keywords)
        self.launcher = ["sh", "-c", 'shift; exec "$0" "$@"', Path(sys.executable).with_name("mitmweb")]

    def open(self, tab):
        self.logged("web server listening")
        tab.goto(f"http://127.0.0.1:{self.web_port}/?token={PASSWORD}")
