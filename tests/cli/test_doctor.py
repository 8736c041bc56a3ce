import os
import re
import socket
import subprocess
import time
from types import SimpleNamespace

from click.testing import CliRunner

from headroom.cache import journal
from headroom.cli.doctor import command
from headroom.launch import selftest, setup, state, trust
from tests.cli.company_network import HEADROOM
from tests.rig import free_port


def doctor(port, **variables):
    """The exit code, and the text under each check's name."""
    environment = {name: os.environ[name] for name in ("PATH", "HEADROOM_HOME")} | variables
    done = subprocess.run([HEADROOM, "doctor", f"--port={port}"], env=environment, capture_output=True, text=True)
    assert not done.stderr
    return done.returncode, {block[5:17].strip(): block for block in re.split(r"\n(?=\S)", done.stdout)}


def test_a_sound_setup_passes_and_explains_recent_requests(tmp_path):
    (tmp_path / "codex").touch(mode=0o755)
    for _ in range(2):
        journal.append(journal.Record(time=time.time(), client="Codex", left_alone=True, reason="it uses a WebSocket"))
    code, checks = doctor(free_port(), PATH=str(tmp_path))
    assert code == 0 and all(text.startswith("ok") for text in checks.values()), checks
    assert "its original retrieved" in checks["End to end"]
    assert f"codex: {tmp_path}/codex" in checks["Clients"] and "claude: not installed" in checks["Clients"]
    assert "2 requests from Codex saved nothing, since it uses a WebSocket" in checks["Requests"]
    assert len(journal.read()) == 2  # the trial request went to a home of its own


def test_each_failure_has_its_cause_and_a_fix(headroom_home):
    trust.create_authority()
    trust.key_file().chmod(0o644)
    setup.save(setup.Setup(port=8787, manager="", environment={}))
    (headroom_home / "store-v1").write_text("a file where the folder should be")
    with socket.create_server(("127.0.0.1", 0)) as other:
        code, checks = doctor(other.getsockname()[1], HEADROOM_INTERCEPTORS="no_such_module", SSL_CERT_FILE="/nowhere")
    causes = {
        "Settings": "no_such_module",
        "Store": "store-v1",
        "CA": "Other users can read its key",
        "Network": "SSL_CERT_FILE",
        "Port": "in use by another program",
        "Service": "not running",
    }
    assert code == 1 and [name for name, text in checks.items() if text.startswith("FAIL")] == list(causes)
    for name, cause in causes.items():
        assert cause in checks[name] and "Fix: " in checks[name]


def test_settings_file_that_is_not_read_is_a_fault(headroom_home, monkeypatch):
    monkeypatch.setattr(selftest, "run", lambda: None)  # it is slow, and the tests above run it
    headroom_home.mkdir()
    (headroom_home / "config.toml").write_text("folds = false")
    result = CliRunner().invoke(command, [f"--port={free_port()}"])
    assert result.exit_code == 1
    assert f"FAIL Settings    Headroom does not read {headroom_home}/config.toml" in result.output


def test_a_variable_that_the_service_does_not_see_is_a_fault(monkeypatch):
    monkeypatch.setattr(selftest, "run", lambda: None)
    monkeypatch.setattr(state, "service", lambda: state.Service(8787, "", SimpleNamespace(pid=7)))
    port = [f"--port={free_port()}"]
    setup.save(setup.Setup(port=8787, manager="", environment={}))
    assert "ok   Service     running on port 8787, as process 7\nok" in CliRunner().invoke(command, port).output
    monkeypatch.setenv("HEADROOM_SUBSCRIPTIONS", "1")
    said = CliRunner().invoke(command, port).output
    assert "FAIL Service     The service does not see this shell's HEADROOM_SUBSCRIPTIONS." in said
