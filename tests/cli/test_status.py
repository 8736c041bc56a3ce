"""`headroom status`, and the status line inside the real Claude Code."""

import json
import re
import time

import pytest
from click.testing import CliRunner

from headroom.cache import journal
from headroom.cli.main import main
from headroom.launch import setup
from tests.e2e.steps import retrieval_works
from tests.rig import ANTHROPIC, eventually
from tests.rig.desk import Desk
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.real_clis import real_cli, sandbox  # noqa: F401


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def status(exit_code=0):
    result = CliRunner().invoke(main, ["status"], catch_exceptions=False)
    assert result.exit_code == exit_code
    return re.sub(" +", " ", result.output)


def point_claude_at(port, user_home):
    (user_home / ".claude").mkdir()
    (user_home / ".claude/settings.json").write_text(json.dumps({"env": {"HTTPS_PROXY": f"http://127.0.0.1:{port}"}}))


def test_before_any_use_it_says_how_to_begin(headroom_home):
    said = status()
    assert "not running. `headroom enable`" in said
    assert "\nclaude no never\n" in said
    assert said.endswith("No request has come through today.\n")
    assert not headroom_home.exists()


def test_it_shows_the_proxy_its_agents_and_todays_saving(start_proxy, connect, provider, user_home):
    journal.append(journal.Record(time=time.time() - 50 * 3600, client="Codex"))
    proxy = start_proxy()
    point_claude_at(proxy.port, user_home)
    retrieval_works(connect(ANTHROPIC, via=proxy, sdk=False, headers={"user-agent": "claude-cli/2.1"}), provider)
    eventually(lambda: len(journal.read()) == 5, "the journal")
    said = status()
    assert f"running on port {proxy.port} (process {proxy.process.pid}," in said
    assert f"\nclaude yes, port {proxy.port} just now\ncodex no 2 days ago\n" in said
    assert re.search(r"Today, in 4 requests, Headroom (saved|cost) about", said)


def test_a_service_that_is_down_is_a_failure_with_its_fix(user_home):
    setup.save(setup.Setup(port=8787, manager="", environment={}, aliases=["gemini"]))
    point_claude_at(8787, user_home)
    said = status(exit_code=1)
    assert "NOT running" in said
    assert "headroom enable --start" in said
    assert "claude yes, but port 8787 is down" in said
    assert "gemini through your alias" in said


def watch_the_status_line(claude):
    with Desk(claude) as desk:
        line = {"type": "command", "command": "headroom statusline", "refreshInterval": 1}
        (desk.home / ".claude/settings.json").write_text(json.dumps({"statusLine": line}))
        terminal = desk.terminal()
        terminal.start("headroom wrap claude")
        terminal.see("Headroom: on, but nothing")
        desk.chat(terminal, through_headroom=True)
        terminal.see(r"Headroom: (saved|cost) \$\d.* \| cache warm for 4 min")
        terminal.enter("/exit", until="shell>")
        terminal.ended()
        terminal.start("claude --continue")
        terminal.see("WARNING, this conversation bypasses it")


def test_claude_code_shows_the_saving_and_warns_on_a_resume_without_headroom(real_cli, sandbox):  # noqa: F811
    sandbox.call(watch_the_status_line, real_cli("claude"))


def test_it_names_the_variables_in_which_this_shell_and_the_service_differ(monkeypatch, headroom_home):
    kept = {"HEADROOM_FOLDS": "0", "HEADROOM_PROFILE": "lossless", "HEADROOM_STORE": "redis://store.test"}
    setup.save(setup.Setup(port=8787, manager="", environment=kept, withheld=["HEADROOM_STORE"]))
    monkeypatch.setenv("HEADROOM_PROFILE", "lossless")
    monkeypatch.setenv("HEADROOM_STORE", "redis://:sesame@store.test")
    monkeypatch.setenv("HEADROOM_KEEP_WARM_MINUTES", "0")
    said = status(exit_code=1)
    assert f"not see this shell's HEADROOM_KEEP_WARM_MINUTES. Put the setting in {headroom_home}/config.yaml" in said
    assert "The service still has HEADROOM_FOLDS from" in said
