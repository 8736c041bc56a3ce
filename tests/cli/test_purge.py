"""`headroom purge` beside a proxy that is in use."""

import os

import pytest
from click.testing import CliRunner

from headroom.cache import running, sessions
from headroom.cache.tables import ledger_table
from headroom.cli.main import main
from headroom.config import HeadroomConfig
from headroom.launch import setup, trust


def purge():
    return CliRunner().invoke(main, ["purge", "--yes"], catch_exceptions=False).output


def start_proxy():
    return running.announce(8787, "wrap")


def enable():
    setup.save(setup.Setup(port=8787, manager="", environment={}))
    return setup.file()


@pytest.mark.parametrize(("use", "reason"), [(start_proxy, "a proxy runs on port 8787"), (enable, "headroom disable")])
def test_certificates_stay_for_as_long_as_they_are_needed(headroom_home, use, reason):
    trust.create_authority()
    needed = [trust.certificate_file(), trust.upstream_bundle({}), use()]
    ledger_table(HeadroomConfig()).add({"key": b"private"})
    sessions.note("one")
    assert reason in purge()
    assert all(path.exists() for path in needed)
    assert [*headroom_home.glob("store-*"), *headroom_home.glob("sessions-*")] == []
    assert reason in purge()

    needed[-1].unlink()
    assert reason not in purge()
    assert [path for path in headroom_home.rglob("*") if path.is_file()] == []


def test_the_note_of_a_killed_proxy_goes(headroom_home):
    running.announce(8787, "wrap").write_text('[8787, 1, 0.0, "wrap"]')
    purge()
    assert list(headroom_home.iterdir()) == []


def test_what_a_service_left_when_it_was_killed_after_disable_goes(headroom_home):
    enable()
    (setup.folder() / "settings.json").write_text('{"store": "redis://:sesame@localhost"}')
    os.mkfifo(setup.folder() / "logins")
    setup.add_heirs([1])
    setup.file().unlink()
    purge()
    assert list(headroom_home.iterdir()) == []
