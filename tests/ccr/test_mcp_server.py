import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.rig import ANTHROPIC, MARKER, RARE_LINE, RETRIEVE, Call, Retrieve, job_log
from tests.rig.real_clis import real_cli, sandbox  # noqa: F401

PROGRAM = str(Path(sys.executable).with_name("headroom"))


def with_server(use):
    async def run():
        async with Client(
            StdioServerParameters(command=PROGRAM, args=["mcp", "serve"], env=dict(os.environ))
        ) as client:
            return await use(client)

    return asyncio.run(run())


def test_the_sdk_client_uses_all_three_tools():
    log = job_log()

    async def use(client):
        async def text(name, **arguments):
            return (await client.call_tool(name, arguments)).content[0].text

        assert {tool.name for tool in (await client.list_tools()).tools} == {
            "headroom_compress",
            "headroom_retrieve",
            "headroom_stats",
        }
        view = await text("headroom_compress", content=log)
        hash_ = MARKER.search(view)[1]
        assert RARE_LINE in view and len(view) < len(log) / 3
        assert await text(RETRIEVE, hash=hash_) == log
        assert RARE_LINE in await text(RETRIEVE, hash=hash_, query="pallet")
        missing = await client.call_tool(RETRIEVE, {"hash": "0" * 16})
        assert missing.is_error and "Unknown hash" in missing.content[0].text
        stats = json.loads(await text("headroom_stats"))
        assert (stats["compressions"], stats["retrievals"]) == (1, 2)
        assert stats["tokens_saved"] > stats["tokens_after"] > 0

    with_server(use)


def test_with_the_proxy_the_model_has_one_retrieve_tool_that_serves_both(start_proxy, connect, provider):
    log = job_log()
    view = with_server(lambda client: client.call_tool("headroom_compress", {"content": log})).content[0].text
    agent = connect(ANTHROPIC, via=start_proxy())
    names = ["mcp__headroom__headroom_compress", "mcp__headroom__headroom_retrieve"]
    agent.prepare = lambda body: body["tools"].extend({"name": n, "input_schema": {"type": "object"}} for n in names)
    provider.script(Call(names[0], {"content": "the log"}), Retrieve(), "Done.", "Bye.")

    agent.start()
    assert agent.answer(view).text == "Done."
    agent.ask("Thanks.")

    assert [name for name in provider.last.tools if RETRIEVE in name] == [RETRIEVE]
    assert provider.last.results == [view, log]
    assert not provider.edits
    stats = with_server(lambda client: client.call_tool("headroom_stats")).content[0].text
    assert json.loads(stats)["proxy"]["requests"] == 3


@pytest.mark.early
def test_real_clients_list_the_server_after_install_and_not_after_uninstall(real_cli, sandbox):  # noqa: F811
    programs = {name: real_cli(name) for name in ("claude", "codex", "gemini")}
    sandbox.environment["PATH"] = os.pathsep.join(
        [*(str(p.parent) for p in programs.values()), sandbox.environment["PATH"]]
    )
    settings = sandbox.home / ".gemini/settings.json"

    for _ in range(2):
        done = sandbox.run([PROGRAM, "mcp", "install"])
        assert (done.returncode, done.stdout.count("registered")) == (0, 3), done.stderr
    state = json.loads((sandbox.home / ".claude.json").read_text())  # it checks servers only in a trusted folder
    state["projects"] = {str(sandbox.work): {"hasTrustDialogAccepted": True}}
    (sandbox.home / ".claude.json").write_text(json.dumps(state))
    assert "Connected" in sandbox.run(["claude", "mcp", "get", "headroom"]).stdout
    assert PROGRAM in sandbox.run(["codex", "mcp", "list"]).stdout
    entry = json.loads(settings.read_text())["mcpServers"]["headroom"]
    assert (entry["command"], entry["args"]) == (PROGRAM, ["mcp", "serve"])
    assert entry["env"] == {"HEADROOM_HOME": sandbox.environment["HEADROOM_HOME"]}

    for _ in range(2):
        done = sandbox.run([PROGRAM, "mcp", "uninstall"])
        assert done.returncode == 0, done.stderr
    assert PROGRAM not in sandbox.run(["codex", "mcp", "list"]).stdout
    assert PROGRAM not in (sandbox.home / ".claude.json").read_text()
    assert PROGRAM not in settings.read_text()
