"""The service, with an SDK as its client. Each story runs in a sandbox, so that no real service manager hears of it."""

import json
import os
import plistlib
import shutil
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import httpx2
import psutil
import pytest

from headroom.cache import journal, running
from headroom.config import home
from headroom.launch import managers, service, setup, state
from tests.cli.company_network import HEADROOM, PASSWORD
from tests.rig import ANTHROPIC, Agent, Http, Pause, Reply, eventually, job_log, shell, systemd
from tests.rig.desk import Desk, processes
from tests.rig.real_clis import ROOT, sandbox  # noqa: F401

WRITTEN_PASSWORD = quote(PASSWORD, safe="").encode()


def headroom(desk, *arguments, code=0, input="", **variables):
    done = subprocess.run(
        [HEADROOM, *arguments], env=desk.environment | variables, input=input, capture_output=True, text=True
    )
    assert done.returncode == code, done
    return done.stdout + done.stderr


def files_with(secret):
    folders = (home(), Path.home())
    return [each for folder in folders for each in folder.rglob("*") if each.is_file() and secret in each.read_bytes()]


def new_agent(desk):
    """It follows Claude Code's settings."""
    variables = json.loads((desk.home / ".claude/settings.json").read_text())["env"]
    trust = ssl.create_default_context(cafile=variables["SSL_CERT_FILE"])
    client = desk.enter_context(httpx2.Client(proxy=variables["HTTPS_PROXY"], verify=trust, timeout=60))
    return Agent(ANTHROPIC, Http(ANTHROPIC, client), stream=True)


def shortens(desk):
    agent = new_agent(desk)
    desk.server.provider.script(shell(), "Done.")
    agent.start()
    agent.answer(log := job_log())
    return desk.server.provider.last.results != [log]


def logged(text):
    eventually(lambda: text in service.log().read_text(), text)


def replaced(proxy):
    return eventually(lambda: (new := running.on_port(proxy.port)) != proxy and new, "a new proxy")


def settings_and_upgrades():
    installed = Path("installed").absolute()
    for part in ("headroom", "config"):
        shutil.copytree(ROOT / part, installed / part)
    with Desk() as desk, ThreadPoolExecutor() as pool:
        desk.environment["PYTHONPATH"] = str(installed)
        desk.environment |= {"HEADROOM_OPENAI_URL": "https://ann:sesame@llm.test", "HEADROOM_API_KEY": "sesame"}
        assert "headroom enable --start" in headroom(desk, "enable", "claude", "--yes")
        first = state.service().proxy
        assert first.kind == "service" and state.pointed_agents() == {"claude": 8787} and shortens(desk)

        with Pause("text") as pause:
            desk.server.provider.script(Reply("A long answer.", fault=pause))
            streaming = pool.submit(new_agent(desk).start)
            pause.wait()
            (home() / "config.yaml").write_text("excluded_tools: [Bash]\n")
            logged("has read its settings again")
            assert not shortens(desk)
            (home() / "config.yaml").write_text("profile: balancd\n")
            logged(f"keeps its earlier settings: {home() / 'config.yaml'}, line 1")
            assert not shortens(desk)

            with (installed / "headroom/mitm/server.py").open("a") as upgraded:
                upgraded.write("print('the new version', flush=True)\n")
            logged("as soon as no request is open")
            assert running.proxies() == [first]
        assert streaming.result().text == "A long answer."
        replaced(first)
        assert "the new version" in service.log().read_text()
        assert not shortens(desk)  # it has started from the last settings that were good
        assert files_with(WRITTEN_PASSWORD) == files_with(b"sesame") == []


def test_new_settings_and_upgrades_drop_no_stream(sandbox):  # noqa: F811
    sandbox.call(settings_and_upgrades)


def without_a_manager():
    with Desk() as desk:
        settings = desk.home / ".claude/settings.json"
        settings.write_text('{"statusLine": {"command": "mine"}}')
        assert "Aborted" in headroom(desk, "enable", code=1, input="n\n")
        with socket.create_server(("127.0.0.1", 8787)):
            assert "another program" in headroom(desk, "enable", "--yes", code=1)
        assert not setup.folder().exists() and "env" not in settings.read_text()

        said = headroom(desk, "enable", "claude", "gemini", "--yes", "--statusline")
        assert "alias gemini='headroom wrap gemini'" in said and "paid requests" in said
        assert json.loads(settings.read_text())["statusLine"] == {"command": "mine"}
        assert [path for path in home().rglob("*") if path.stat().st_mode & 0o077] == []
        proxy = state.service().proxy
        assert "already points" in headroom(desk, "enable", "claude", "codex", "--yes")
        assert running.proxies() == [proxy] and state.pointed_agents() == {"claude": 8787, "codex": 8787}
        assert "in use by Headroom's service" in headroom(desk, "proxy", code=1)

        ask = "curl -s https://api.anthropic.com/v1/messages -d '{\"messages\": []}' >/dev/null; echo $HTTPS_PROXY"
        said = headroom(desk, "wrap", "sh", "-c", ask)
        assert "http://127.0.0.1:8787\n" in said and "paid requests" in said
        assert [record.pid for record in eventually(journal.read, "a record")] == [proxy.pid]
        # Inside an enabled agent, the shell has our address in the place of the company's proxy and its password.
        inside = json.loads(settings.read_text())["env"]
        ask = "curl -sS https://packages.test/reached; echo $HTTPS_PROXY"
        said = headroom(desk, "wrap", "sh", "-c", ask, HEADROOM_KEEP_WARM_MINUTES="0", **inside)
        assert "/reached" in said and ":8787" not in said and "paid requests" not in said

        managers.Manager().stop()  # as a reboot would
        assert state.service().proxy is None
        assert "needs the password in HTTPS_PROXY" in headroom(desk, "enable", "--start", code=1, HTTPS_PROXY="")
        with socket.create_server(("127.0.0.1", 8787)):
            assert "another program has port 8787" in headroom(desk, "enable", "--start", code=1)
        headroom(desk, "enable", "--start")
        assert shortens(desk)

        assert "goes on, for claude, gemini" in headroom(desk, "disable", "codex")
        for process in [service.process(), *service.process().children()]:
            process.kill()
        settings.write_text(settings.read_text().replace('"mine"', '"newer"'))
        assert "alias for gemini" in headroom(desk, "disable")
        assert settings.read_text() == '{"statusLine": {"command": "newer"}}'
        assert not setup.folder().exists() and not (desk.home / ".codex/.env").exists()
        assert headroom(desk, "disable") == "Headroom is not enabled.\n"


def test_it_works_without_a_manager_and_can_be_disabled_when_dead(sandbox):  # noqa: F811
    sandbox.call(without_a_manager)


def with_the_home_folder_lost():
    with Desk() as desk:
        before = {desk.home / ".claude/settings.json": '{"model": "opus"}', desk.home / ".codex/.env": "A=1\n"}
        for path, text in before.items():
            path.write_text(text)
        headroom(desk, "enable", "claude", "codex", "--yes", "--no-statusline")
        managers.Manager().stop()
        shutil.rmtree(home())
        for arguments in (["status"], ["enable", "--start"]):
            assert "setup.json is gone" in headroom(desk, *arguments, code=1)
        headroom(desk, "disable")
        assert {path: path.read_text() for path in before} == before


def test_it_can_be_disabled_without_its_record(sandbox):  # noqa: F811
    sandbox.call(with_the_home_folder_lost)


def under_systemd():
    os.environ["HEADROOM_HOME"] += " at 100% of $HOME"
    with Desk() as desk:
        with systemd.user_manager(desk.environment):
            said = headroom(desk, "enable", "claude", "--no-statusline", input="\ny\n")
            assert "Store the password" in said and "under systemd" in said and "enable --start" in said
            assert files_with(WRITTEN_PASSWORD) == []
        assert not running.proxies()

        with systemd.user_manager(desk.environment):  # the next login
            eventually(service.process, "the service")
            headroom(desk, "enable", "--start")
            assert shortens(desk)

            headroom(desk, "enable", "claude", "--no-statusline", input="y\ny\n")
            assert files_with(WRITTEN_PASSWORD) == [setup.file()]
            proxy = state.service().proxy
            psutil.Process(proxy.pid).parent().terminate()
            replaced(proxy)
            assert shortens(desk)
            assert "Stopped and removed" in headroom(desk, "disable")
            assert not processes("headroom.launch.service") and not processes("headroom.launch.serve")
        assert not list(desk.home.glob(".config/systemd/**/headroom.service"))
        assert not (desk.home / ".claude/settings.json").exists() and files_with(WRITTEN_PASSWORD) == []


@pytest.mark.skipif(not systemd.can_start(), reason="needs root, systemd and a control group that can be written")
def test_systemd_restarts_it_after_a_crash_and_a_reboot(sandbox):  # noqa: F811
    sandbox.call(under_systemd)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    (unit := tmp_path / "headroom.service").write_bytes(managers.Systemd().content())
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "headroom" not in done.stderr, done


def test_the_launchd_job_has_only_keys_of_launchd_plist_5(headroom_home):
    documented = {
        "Label": str,
        "ProgramArguments": list,
        "RunAtLoad": bool,
        "KeepAlive": dict,
        "ThrottleInterval": int,
        "ProcessType": str,
        "SoftResourceLimits": dict,
    }
    job = plistlib.loads(managers.Launchd().content())
    assert {key: type(value) for key, value in job.items()}.items() <= documented.items()
    assert job["KeepAlive"] == {"SuccessfulExit": False} and managers.Launchd().file().name == f"{job['Label']}.plist"
    assert job["ProgramArguments"][0] == sys.executable and job["ProgramArguments"][-1] == str(headroom_home)
