import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from headroom.reports.savings import Savings
from tests.reports.traffic import cached, records
from tests.rig import ANTHROPIC, FORMATS, RARE_LINE, Call, Provider, Reply, Server, job_log, shell
from tests.rig.real_clis import real_cli, sandbox  # noqa: F401

WHEN = {"timestamp": "2026-12-20T10:00:00.000Z"}
LOG = job_log(seed=1)
USAGES = [(0, 1_000), (1_000, 9_000), (10_000, 50)]  # read from the cache, and not


def claude(log=LOG, usages=USAGES):
    def reply(number, block):
        read, new = usages[number]
        usage = {"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": new}
        message = {"id": f"msg_{number}", "role": "assistant", "model": "claude-opus-5-5", "content": [block]}
        return {"type": "assistant", "message": message | {"usage": usage}}

    def user(content):
        return {"type": "user", "message": {"role": "user", "content": content}}

    text = {"type": "text", "text": "Fine."}
    rows = [
        {"type": "summary"},
        user("Run the jobs."),
        reply(0, text),
        reply(0, {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "./jobs"}}),
        user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": log}]),
        reply(1, text),
        user("Thanks."),
        reply(2, text),
    ]
    return [row | WHEN | {"uuid": str(n), "parentUuid": str(n - 1)} for n, row in enumerate(rows)]


def codex():
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    def usage(number):
        read, new = USAGES[number]
        counts = {"input_tokens": read + new, "cached_input_tokens": read}
        info = {"last_token_usage": counts, "total_token_usage": {"total_tokens": number}}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    def message(role):
        return item(type="message", role=role, content=[{"type": "input_text", "text": "Go on."}])

    call = item(type="function_call", call_id="call_1", name="exec_command", arguments='{"cmd": "./jobs"}')
    rows = [{"type": "turn_context", "payload": {"model": "gpt-5.5"}}, message("user"), call]
    rows += [item(type="function_call_output", call_id="call_1", output=LOG), usage(0), usage(0)]
    return [
        row | WHEN for row in [*rows, message("assistant"), usage(1), message("user"), message("assistant"), usage(2)]
    ]


def gemini():
    def reply(number, **more):
        counts = {"input": sum(USAGES[number]), "cached": USAGES[number][0]}
        return {
            "id": str(number),
            "type": "gemini",
            "content": "",
            "tokens": counts,
            "model": "gemini-3.1-pro-preview",
            **more,
        }

    call = {"id": "call_1", "name": "run_shell_command", "args": {"command": "./jobs"}}
    result = [{"functionResponse": {"id": "call_1", "name": call["name"], "response": {"output": LOG}}}]
    rows = [{"id": "ask", "type": "user", "content": "Run the jobs."}, reply(0), reply(0, toolCalls=[call])]
    rows += [reply(0, toolCalls=[call | {"result": result}]), {"id": "echo", "type": "user", "content": result}]
    return [row | WHEN for row in [*rows, {"$set": {}}, reply(1), reply(2)]]


@pytest.fixture
def save(tmp_path):
    (folder := tmp_path / "past").mkdir()

    def write(rows, name="chat.jsonl"):
        (folder / name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return folder / name

    return write


@pytest.fixture
def balanced(headroom):
    return lambda *arguments: headroom.json("replay", *arguments)["profiles"]["balanced"]


@pytest.mark.parametrize(("rows", "new", "read"), [(claude, 5, 0.2), (codex, 5, 0.5), (gemini, 2, 0.2)])
def test_a_result_is_priced_once_as_new_and_then_as_cached(balanced, save, rows, new, read):
    report = balanced(save(rows()))
    removed = report["tokens"]["removed"] / 2
    assert (report["requests"], report["results_shortened"]) == (3, 1) and removed > 7_000
    assert report["usd"]["removed"] == pytest.approx(removed * (new + read) / 1e6, abs=1e-6)
    assert report["tokens"]["billed"] + report["tokens"]["net"] == sum(map(sum, USAGES))
    assert report["tokens"]["tool_definition"] > 300


def test_an_older_gemini_file_is_one_object(balanced, save):
    path = save([], "session-1.json")
    path.write_text(json.dumps({"projectHash": "p", "messages": gemini()}, indent=2))
    assert balanced(path.parent) == balanced(save(gemini()))


def test_it_prints_each_profile_and_its_limit_and_stores_nothing(headroom, save, headroom_home, tmp_path):
    again = [row | {"uuid": f"again {row['uuid']}"} for row in json.loads(json.dumps(claude()).replace("_1", "_7"))]
    text = headroom("replay", save(claude() + again), "--html", page := tmp_path / "page.html")
    assert all(f"\n {profile} " in text for profile in ("lossless", "balanced", "aggressive"))
    assert all("cannot show how the model would have behaved" in each for each in (text, page.read_text()))
    assert RARE_LINE in page.read_text() and page.stat().st_mode & 0o777 == 0o600
    assert not headroom_home.exists()  # a command that is run again teaches TOIN something
    assert os.environ["HEADROOM_HOME"] == str(headroom_home)


def test_damaged_lines_are_skipped_with_a_count(headroom, balanced, save):
    clean = balanced(path := save(claude()))
    first, *rest = path.read_bytes().splitlines()
    damaged = [b"\xff\xfe", b"[" * 5_000, b'{"type": "user", "message": 3}', b""]
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([first, *rest[:3], *damaged, *rest[3:], rest[-1][:40]]))
    assert balanced(path) == clean
    assert "Skipped 4 damaged lines." in headroom("replay", path)


def test_a_conversation_copied_into_another_file_counts_once(balanced, save):
    assert balanced(save(claude()[:6]), save(claude(), "fork.jsonl")) == balanced(save(claude()))


@pytest.mark.parametrize("how", ["compacted", "rewound", "in a sub-agent", "cleared"])
def test_a_result_that_has_left_the_history_saves_no_more(balanced, save, how):
    rows = claude(usages=[*USAGES[:2], (1_000, 50)] if how == "cleared" else USAGES)
    if how == "compacted":
        rows.insert(6, {"type": "system", "subtype": "compact_boundary"})
    elif how == "rewound":
        rows[6]["parentUuid"] = "1"
    elif how == "in a sub-agent":
        rows[6:] = [row | {"isSidechain": True} for row in rows[6:]]
    assert balanced(save(rows))["tokens"]["removed"] * 2 == balanced(save(claude()))["tokens"]["removed"]


@pytest.mark.parametrize(("reported", "guessed"), [(0, 3), (100, 2)])
def test_usage_that_cannot_be_right_is_estimated_and_said_to_be(headroom, balanced, save, reported, guessed):
    path = save(claude(usages=[(0, reported)] * 3))
    assert f"no believable usage for {guessed} requests" in headroom("replay", path)
    assert 0.5 < balanced(path)["usd"]["net_share"] < 1


def test_with_nothing_to_replay_it_says_where_it_looked(headroom, save, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert f"{tmp_path}/.claude/projects" in headroom("replay", status=1)
    assert "chat.jsonl holds no request" in headroom("replay", save([{"name": "no chat"}]), status=1)
    assert "since 2026-12-25" in headroom("replay", save(claude()), "--since", "2026-12-25", status=1)


def test_flows_replay_to_the_tokens_that_the_proxy_then_removes(start_proxy, connect, provider, headroom, tmp_path):
    def play(proxy):
        for wire, stream in ((wire, stream) for wire in FORMATS for stream in (True, False)):
            agent = connect(wire, stream, via=proxy, sdk=False)
            agent.prepare = cached if wire is ANTHROPIC else None
            provider.script(shell("./jobs"), shell("true"), "Done.")
            agent.start()
            agent.answer(LOG)
            agent.answer("ok")

    play(start_proxy(scripts=(), options={"save_stream_file": (bare := tmp_path / "bare")}))
    play(start_proxy(options={"save_stream_file": (ours := tmp_path / "ours")}))
    live = Savings(records(24)).total
    report = headroom.json("replay", tmp_path)
    replayed = report["profiles"]["balanced"]
    assert (replayed["requests"], replayed["results_shortened"]) == (24, 8)
    assert replayed["tokens"]["net"] == live.tokens.net
    assert report["skipped"] == {"already rewritten flow": 24}

    assert "already rewritten" in headroom("replay", ours, status=1)
    har = tmp_path / "flows.har"
    convert = ["-nr", bare, "--set", f"hardump={har}", "--set", f"confdir={tmp_path / 'mitmproxy'}"]
    subprocess.run([Path(sys.executable).with_name("mitmdump"), *convert], check=True)
    assert headroom.json("replay", har)["profiles"]["balanced"]["tokens"] == replayed["tokens"]
    bare.write_bytes(bare.read_bytes()[:-100])
    assert "Skipped 1 damaged flow." in headroom("replay", bare)


def run_agent(name, program):
    """In the sandbox: a real agent prints a log, with no proxy before the stand-in provider."""
    calls = {
        "claude": Call("Bash", {"command": "cat jobs.log"}),
        "codex": Call("exec_command", {"cmd": "cat jobs.log"}),
        "gemini": Call("run_shell_command", {"command": "cat jobs.log"}),
    }
    Path("jobs.log").write_text(LOG)
    provider = Provider(lambda it: Reply("Done." if it.results or calls[name].name not in it.tools else calls[name]))
    provider.bound = False
    with Server(Path.cwd().parent, provider) as server:
        url = f"http://127.0.0.1:{server.plain_port}"
        gateway = f'model_providers.local={{name="local", base_url="{url}/v1", env_key="CODEX_API_KEY"}}'
        arguments = {
            "claude": ["--allowedTools", "Bash", "-p"],
            "codex": ["exec", "--skip-git-repo-check", "--yolo", "-mgpt-5.5", "-c", gateway, "-cmodel_provider=local"],
            "gemini": ["--skip-trust", "--yolo", "-m", "gemini-2.5-pro", "-p"],
        }
        (Path.home() / ".gemini").mkdir(exist_ok=True)
        (Path.home() / ".gemini/settings.json").write_text('{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
        environment = os.environ | {"ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url}
        subprocess.run([program, *arguments[name], "Show the log."], env=environment, check=True)
    assert RARE_LINE in provider.last.results[0], [request.rejection for request in provider.requests]


@pytest.mark.parametrize(("name", "client"), [("claude", "Claude Code"), ("codex", "Codex"), ("gemini", "Gemini CLI")])
def test_it_finds_and_reads_what_a_real_agent_wrote(real_cli, sandbox, name, client):  # noqa: F811
    sandbox.call(run_agent, name, real_cli(name))
    report = json.loads(sandbox.run(["headroom", "replay", "--json"]).stdout)
    replayed = report["profiles"]["balanced"]
    assert (report["files"], report["skipped"], replayed["requests"], replayed["results_shortened"]) == (1, {}, 2, 1)
    assert replayed["usd"]["net"] > 0 and [row["name"] for row in replayed["rows"]] == [client]
