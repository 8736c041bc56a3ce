"""Conversations and proxies that the tests of reports share."""

import time
import uuid

from headroom.cache import journal
from headroom.mitm.callers import SUBSCRIPTIONS_SWITCH
from tests.rig import (
    RARE_LINE,
    Call,
    Retrieve,
    Think,
    eventually,
    job_log,
    pass_time,
    shell,
    source_file,
)

HOSTILE = '</pre><script>document.title="owned"</script><img src="http://127.0.0.1:9/x"> \x1b]0;owned\x07 [red]{{7*7}}'
BARRED = f"it uses a Claude subscription login; {SUBSCRIPTIONS_SWITCH}"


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


class Day:
    """An agent that reads source files, which no view shortens, and thinks before each."""

    THOUGHT = 300  # tokens

    def __init__(self, agent, provider, *proxies):
        self.agent = agent
        self.provider = provider
        self.proxies = proxies

    def work(self, reads):
        thought = Think("x" * 4 * self.THOUGHT)
        calls = ([thought, Call("Read", {"file_path": f"/shop/{uuid.uuid4().hex}.txt"})] for _ in range(reads))
        self.provider.script(*calls, [thought, "Done."])
        self.agent.start()
        for _ in range(reads):
            self.agent.answer(source_file(50))

    def pause(self, seconds):
        pass_time(seconds, self.provider, *self.proxies)


def bill(provider):
    """In dollars, at the prices of `record`."""
    total = 0
    for usage in (request.usage for request in provider.requests):
        plain = usage.prompt - usage.cache_read - usage.cache_write
        total += 4 * plain + 0.2 * usage.cache_read + 5 * usage.cache_write + 3 * usage.written_for_an_hour
        total += 20 * usage.output
    return total / 1e6
