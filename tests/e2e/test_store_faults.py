"""The process dies, or its store fails: no request fails, no text is lost, and the history only grows."""

import contextlib
import os
import random
import shutil
import sqlite3
import threading

import psutil
import pytest

from tests.e2e.steps import Job, play
from tests.rig import ANTHROPIC, MARKER, Failed
from tests.rig.proxy import ADDON

needs_limits = pytest.mark.skipif(not psutil.LINUX, reason="sets limits on a running process")


@pytest.fixture
def own(start_proxy):
    return start_proxy()


@pytest.fixture
def jobs(server, connect, own):
    """A conversation in each format, streamed and plain, that has had a hidden round and is in a mixed turn."""
    jobs = Job.in_each_format(server, connect, own)
    play(jobs, 3)
    return jobs


def databases(proxy):
    found = [proxy.home / "store-v1" / name / "cache.db" for name in ("ledger", "originals")]
    assert all(path.exists() for path in found)
    return found


def recovers(jobs, proxy):
    """What was decided during a fault is written once it has passed, and so outlives the process."""
    play(jobs)
    proxy.restart()
    assert all(job.check() for job in jobs)


def test_kill_between_any_two_turns(server, connect, own):
    jobs = Job.in_each_format(server, connect, own)
    for _ in range(4):  # after the first turn, a hidden round, a mixed turn and a plain one
        play(jobs)
        own.restart()
    assert [job.check() for job in jobs] == [4] * len(jobs)


@pytest.mark.parametrize("turns", [40, pytest.param(200, marks=pytest.mark.slow)])
def test_kill_at_random_moments(server, connect, own, turns):
    job = Job(server, connect(ANTHROPIC, via=own, sdk=False))
    chance = random.Random(7)
    deadly = chance.sample(range(1, turns), 6)
    for turn in range(turns):
        job.prepare()
        if turn not in deadly:
            job.send()
            last_took = job.agent.send.response.elapsed.total_seconds()
            continue
        killer = threading.Timer(chance.uniform(0, 1.5 * last_took), own.kill)
        killer.start()
        try:
            job.send()
            lost = False
        except Failed as failure:
            assert failure.status is None
            lost = True
        killer.join()
        own.start()
        if lost:
            job.send()
    assert job.check() == turns


def test_pause_of_a_week_and_lost_originals_change_nothing(jobs, own, tmp_path):
    own.kill()
    shutil.rmtree(databases(own)[1].parent)
    clock = tmp_path / "a_week_later.py"
    clock.write_text("import time\n\nnow = time.time\ntime.time = lambda: now() + 7 * 86400\n")
    own.scripts = (clock, ADDON)
    own.start()
    assert [job.check() for job in jobs] == [3] * len(jobs)


@needs_limits
def test_full_disk(jobs, own):
    process, start = psutil.Process(own.process.pid), len(own.log)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
    play(jobs, 3)
    own.logged("disk|too large", start)
    process.rlimit(psutil.RLIMIT_FSIZE, limits)
    recovers(jobs, own)


def test_read_only_store(jobs, own):
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root ignores file modes, and setpriv is not here to change that")
        own.launcher = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    own.kill()
    modes = {path: path.stat().st_mode for path in [own.home, *own.home.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        start = len(own.log)
        own.start()
        play(jobs, 3)
        own.logged("read-?only|permission|unable to open", start)
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    recovers(jobs, own)


def test_locked_store(jobs, own):
    start = len(own.log)
    with contextlib.ExitStack() as stack:
        for path in databases(own):
            stack.enter_context(contextlib.closing(sqlite3.connect(path))).execute("BEGIN EXCLUSIVE")
        play(jobs[:1], 2)  # one is enough, as each write waits for the lock
        own.logged("locked|timeout", start)
    recovers(jobs, own)


def damage(proxy):
    proxy.kill()
    for database in databases(proxy):
        for path in database.parent.glob("cache.db*"):
            path.write_bytes(random.Random(1).randbytes(8192))
    proxy.start()


def delete(proxy):
    proxy.kill()
    shutil.rmtree(proxy.home)
    proxy.start()


def delete_while_running(proxy):
    proxy.home.rename(proxy.home.with_name("deleted"))  # at once, since the journal may still be writing


@pytest.mark.parametrize("lose", [damage, delete, delete_while_running])
def test_store_that_is_gone_costs_one_logged_reset(server, connect, own, lose):
    signed, unsigned = (Job.in_each_format(server, connect, own, signed)[::2] for signed in (True, False))
    jobs = signed + unsigned
    play(jobs, 3)
    for job in jobs:
        job.provider.bound = False  # the reset is an edit; they are counted below
    start = len(own.log)
    lose(own)
    play(jobs, 3)
    own.restart()
    for job in jobs:
        job.check(edits=1)
    assert all(MARKER.search(job.views[-2]) for job in unsigned)
    own.logged("reset|no record", start)


def test_two_proxies_on_one_store_take_turns(jobs, own, start_proxy):
    with start_proxy().client() as second, own.client() as first:
        for client in (second, first, second, first, second):
            for job in jobs:
                job.agent.send.client = client
                job.play()
        assert [job.check() for job in jobs] == [8] * len(jobs)


def test_changed_settings_affect_new_results_only(jobs, own):
    own.restart(profile="lossless")
    play(jobs)
    assert all(job.views[-1] == job.logs[-1] for job in jobs)
    own.restart(profile="aggressive", excluded_tools="Bash")
    play(jobs)
    assert all(job.views[-1] == job.logs[-1] for job in jobs)
    own.restart(excluded_tools="")
    assert [job.check() for job in jobs] == [3] * len(jobs)


def test_upgrade_rewords_the_tool_for_new_conversations_only(server, connect, jobs, own, tmp_path):
    upgrade = tmp_path / "upgrade.py"
    upgrade.write_text("from headroom.ccr import tool_injection\n\ntool_injection.NOTATION = 'Reworded.'\n")
    own.scripts = (ADDON, upgrade)
    own.restart()
    assert [job.check() for job in jobs] == [3] * len(jobs)
    new = Job(server, connect(ANTHROPIC, via=own, sdk=False))
    new.play()
    assert "Reworded." in new.provider.last.of("tool")[-1].text
