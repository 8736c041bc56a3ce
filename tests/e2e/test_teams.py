"""Several instances that share a Valkey or Redis server, and several users of one instance."""

import base64
import contextlib
import hashlib
import re
import select
import shutil
import socket
import socketserver
import threading

import pytest

from tests.e2e.steps import Job, begin, play
from tests.rig import ANTHROPIC, RARE_LINE, Retrieve, shell


def test_any_instance_can_serve_any_turn(server, connect, start_proxy, store, tmp_path):
    instances = [start_proxy(store=store.url, home=tmp_path / name) for name in ("first", "second")]
    jobs = Job.in_each_format(server, connect, instances[0])
    with instances[0].client() as first, instances[1].client() as second:
        for client in (first, second) * 3:
            for job in jobs:
                job.agent.send.client = client
                job.play()
        assert [job.check() for job in jobs] == [6] * len(jobs)


def test_requests_succeed_while_the_store_is_down(server, connect, start_proxy, store):
    proxy = start_proxy(store=store.url)
    jobs = Job.in_each_format(server, connect, proxy)
    play(jobs, 3)
    start = len(proxy.log)
    store.stop()
    play(jobs, 3)
    proxy.logged("store", start)
    store.start()
    assert all(job.check() for job in jobs)


def test_instance_starts_and_serves_without_its_store(server, connect, start_proxy, store):
    store.stop()
    proxy = start_proxy(store=store.url.replace("//", "//:fake-password@"))
    job = Job(server, connect(ANTHROPIC, via=proxy, sdk=False))
    job.play(3)
    job.check()
    assert "fake-password" not in proxy.log


def test_one_users_originals_are_never_served_to_another(connect, provider, start_proxy, store, tmp_path):
    password = base64.b64encode(hashlib.sha1(b"fake").digest()).decode()
    users = tmp_path / "htpasswd"
    users.write_text(f"ada:{{SHA}}{password}\nbob:{{SHA}}{password}\n")
    proxy = start_proxy(store=store.url, allow_remote_clients=1, options={"proxyauth": f"@{users}"})
    ada, bob = (connect(ANTHROPIC, via=proxy, login=(name, "fake"), key="the-teams-key") for name in ("ada", "bob"))
    log = begin(ada, provider)
    provider.script(Retrieve(), "Done.")
    ada.step()
    assert provider.last.results[-1] == log
    known = provider.last.hashes[0]

    provider.script(shell(), Retrieve(hash=known), "Done.")
    bob.start()
    bob.answer(f"Ada showed me <<ccr:{known}>>")
    assert RARE_LINE.encode() not in provider.last.raw

    # Nor does a copy of her transcript, with the log taken out, bring back her hidden round.
    provider.bound = False
    bob.history = ada.fork().history
    bob.history[2]["content"][0]["content"] = "gone"
    provider.script("Hello.")
    bob.ask("What did the log say?")
    assert RARE_LINE.encode() not in provider.last.raw
    assert all("proxy-authorization" not in request.headers for request in provider.requests)


@pytest.mark.parametrize("turns_kept", [0, 3], ids=["empty", "one turn behind"])
def test_store_that_comes_back_without_entries_costs_one_reset(server, connect, start_proxy, store, turns_kept):
    instances = [start_proxy(store=store.url) for _ in range(2)]
    jobs = [job for signed in (True, False) for job in Job.in_each_format(server, connect, instances[0], signed)[::4]]
    data, saved = store.folder / "appendonlydir", store.folder / "saved"
    with instances[0].client() as first, instances[1].client() as second:
        for turn, client in enumerate((first, second) * 4):
            if turn == turns_kept:
                store.stop()
                shutil.copytree(data, saved)
                store.start()
            if turn == 4:
                store.stop()
                shutil.rmtree(data)
                saved.rename(data)
                store.start()
            for job in jobs:
                job.provider.bound = False  # the reset is an edit; they are counted below
                job.agent.send.client = client
                job.play()
        for job in jobs:
            job.check(edits=1)
    instances[1].logged("lost entries")


class Mute(socketserver.ThreadingTCPServer):
    """A way to the store that delivers every command, but loses the answer to the next one that holds `word`."""

    daemon_threads = True

    def __init__(self, store):
        super().__init__(("127.0.0.1", 0), None)
        self.store, self.word = store, None
        self.url = f"redis://127.0.0.1:{self.server_address[1]}/0"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _address):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.store.port)) as server:
            heard = [client, server]
            while data := (source := select.select(heard, [], [])[0][0]).recv(1 << 20):
                (server if source is client else client).sendall(data)
                if self.word and re.search(self.word, data):
                    self.word = None
                    heard = [client]


def test_write_that_times_out_but_lands_edits_nothing(server, connect, start_proxy, store):
    with Mute(store) as way:
        proxy = start_proxy(store=way.url)
        job = Job(server, connect(ANTHROPIC, via=proxy, sdk=False))
        job.play(2)
        way.word = rb"SET\r\n\S+\r\nheadroom:v1:ledger:"
        job.play(3)
        proxy.logged("timeout")
        proxy.restart()
        assert job.check() >= 4
