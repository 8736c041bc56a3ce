"""Several instances that share a Valkey or Redis server, and several users of one instance."""

import base64
import hashlib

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
    job = Job(server, connect(ANTHROPIC, via=proxy))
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
