"""The real Claude Code and Codex in a terminal. Each story runs in a sandbox, as the function above its test."""

import contextlib
import json
import re
import shutil
from urllib.parse import quote

import pytest

from headroom.cache import running
from tests.cli.company_network import PASSWORD
from tests.rig import eventually, systemd
from tests.rig.desk import Desk, processes
from tests.rig.real_clis import real_cli, sandbox  # noqa: F401

pytestmark = pytest.mark.early

HINT = r"keep the cache: (headroom wrap .*)"


@pytest.fixture
def tell(real_cli, sandbox):  # noqa: F811
    yield lambda story, *agents: sandbox.call(story, *map(real_cli, agents), timeout=170)
    shutil.rmtree(sandbox.home / ".codex/packages", ignore_errors=True)  # its daemon is a copy of 400 MB


def open_codex(terminal, command):
    terminal.start(command)
    terminal.see(r"(?i)gpt-\S+ \w+ · ")


def open_claude(terminal, command):
    terminal.start(command)
    terminal.see(" mode on")


def leave(terminal, command):
    terminal.enter(command, until="shell>")
    return terminal.text


def nothing_of_ours_runs():
    return not any(processes(f"headroom.launch.{name}") for name in ("serve", "keeper", "service"))


def wrapped_codex(codex):
    with Desk(codex) as desk:
        terminal = desk.terminal()
        open_codex(terminal, "headroom wrap codex -m gpt-mine")  # with an API key, no question comes first
        desk.chat(terminal, through_headroom=True)
        screen = leave(terminal, "/quit")
        first = re.search(r"codex resume ([\w-]+)", screen)
        assert re.search(HINT, screen)[1] == f"headroom wrap codex -m gpt-mine resume {first[1]}"
        eventually(nothing_of_ours_runs, "the proxy to end")
        assert not processes("--managed-daemon")

        open_codex(terminal, first[0])  # Codex's own hint, which starts its daemon
        desk.chat(terminal, through_headroom=False)
        leave(terminal, "/quit")
        assert processes("--managed-daemon")
        assert "Run `headroom enable codex`" in terminal.run("headroom wrap sh -c 'codex --version'")

        open_codex(terminal, "headroom wrap codex -m gpt-mine")
        desk.chat(terminal, through_headroom=True)
        hint = re.search(HINT, leave(terminal, "/quit"))[1]
        open_codex(terminal, "codex")  # this is now the latest conversation
        desk.chat(terminal, through_headroom=False)
        leave(terminal, "/quit")

        open_codex(terminal, hint)
        desk.chat(terminal, through_headroom=True)
        asked = [each for each in desk.server.provider.requests if b"ping-5" in each.raw and b"pong-3" in each.raw]
        assert asked and asked[0].body["model"] == "gpt-mine" and b"ping-4" not in asked[0].raw
        leave(terminal, "/quit")
        eventually(nothing_of_ours_runs, "the proxy to end")


def test_wrap_leaves_codex_working_and_is_not_bypassed_by_its_daemon(tell):
    tell(wrapped_codex, "codex")


def in_the_background(desk, terminal, command, through_headroom):
    with desk.asking(through_headroom) as question:
        screen = terminal.run(f"{command} --bg -- {question}")
    return re.search(r"backgrounded · (\w+)", screen)[1], screen


def wrapped_claude(claude):
    with Desk(claude) as desk:
        terminal = desk.terminal()
        open_claude(terminal, "headroom wrap claude --model opus")
        desk.chat(terminal, through_headroom=True)
        screen = leave(terminal, "/exit")
        session = next(desk.home.glob(".claude/projects/*/*.jsonl")).stem
        assert re.search(HINT, screen)[1] == f"headroom wrap claude --model opus --resume {session}"
        eventually(nothing_of_ours_runs, "the proxy to end")

        job, screen = in_the_background(desk, terminal, "headroom wrap claude", through_headroom=True)
        assert "proxy stays up" in screen
        in_the_background(desk, terminal, "claude", through_headroom=True)  # the daemon still has our address
        terminal.run("claude daemon stop --any")
        eventually(nothing_of_ours_runs, "the proxy to end with the daemon")

        terminal.start("headroom wrap claude agents")
        terminal.see("ping")
        eventually(lambda: processes("daemon", "run"), "the view to start the daemon")
        terminal.press("\x1b")
        assert "proxy stays up" in terminal.ended()
        terminal.start(f"claude attach {job}")
        terminal.see("pong-2")
        desk.chat(terminal, through_headroom=True)


def test_wrap_leaves_claude_codes_background_sessions_working(tell):
    tell(wrapped_claude, "claude")


def always_on(claude, codex):
    with Desk(claude, codex) as desk, contextlib.ExitStack() as stack:
        if systemd.can_start():
            stack.enter_context(systemd.user_manager(desk.environment))
        settings = desk.home / ".claude/settings.json"
        settings.write_text(before := json.dumps({"env": {"HTTPS_PROXY": desk.company.url}}, indent=2))
        shell, first, second = desk.terminal(), desk.terminal(), desk.terminal()
        shell.run("codex app-server daemon start")
        in_the_background(desk, shell, "claude", through_headroom=False)
        _, screen = in_the_background(desk, shell, "headroom wrap claude", through_headroom=False)
        assert screen.index("Run `headroom enable claude`") < screen.index("backgrounded")

        shell.start("headroom enable claude codex")
        shell.see(r"status line\? \[Y/n\]")
        shell.press("y\n")
        shell.see(r"Go ahead\? \[y/N\]")
        assert quote(PASSWORD, safe="") not in shell.text and settings.read_text() == before
        shell.press("y\n")
        assert "Headroom is on" in shell.ended()

        in_the_background(desk, shell, "claude", through_headroom=True)  # both daemons are older than the service
        open_claude(first, "claude")
        open_codex(second, "codex")
        desk.chat(first, through_headroom=True)
        desk.chat(second, through_headroom=True)

        [proxy] = processes("headroom.launch.serve")
        proxy.kill()
        desk.chat(first, through_headroom=True)
        desk.chat(second, through_headroom=True)
        leave(second, "/quit")

        assert "stays until" in shell.run("headroom disable --yes")
        assert settings.read_text() == before and not (desk.home / ".codex/.env").exists()
        desk.chat(first, through_headroom=True)  # it has read our address, and keeps it
        leave(first, "/exit")
        shell.run("claude daemon stop --any")
        eventually(nothing_of_ours_runs, "the proxy to end with the last agent")
        assert not running.proxies()

        open_claude(first, "claude")
        open_codex(second, "codex")
        desk.chat(first, through_headroom=False)
        desk.chat(second, through_headroom=False)


def test_enable_use_kill_the_proxy_use_disable_use(tell):
    tell(always_on, "claude", "codex")
