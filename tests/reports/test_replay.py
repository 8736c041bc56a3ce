import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from headroom import tokens
from headroom.cache import journal
from headroom.cache.journal import Record
from headroom.launch import setup
from headroom.reports.files import zstd
from headroom.usage import Usage
from tests.reports.traffic import cached, records
from tests.reports.transcripts import LOG, START, USAGES, Day, claude, codex, gemini, prose
from tests.rig import ANTHROPIC, FORMATS, RARE_LINE, RESPONSES, Call, Provider, Reply, Server, shell
from tests.rig.real_clis import real_cli, sandbox  # noqa: F401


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
    assert report["tokens"]["billed"] + report["tokens"]["net"] == pytest.approx(sum(map(sum, USAGES)), rel=0.01)
    assert report["tokens"]["tool_definition"] > 200


def test_an_older_gemini_file_is_one_object(balanced, save):
    path = save([], "session-1.json")
    path.write_text(json.dumps({"projectHash": "p", "messages": gemini()}, indent=2))
    assert balanced(path.parent) == balanced(save(gemini()))


def test_it_prints_each_profile_and_its_limit_and_stores_nothing(headroom, save, headroom_home, tmp_path):
    again = [row | {"uuid": f"again {row['uuid']}"} for row in json.loads(json.dumps(claude()).replace("_1", "_7"))]
    text = headroom("replay", save(claude() + again), "--all-profiles")
    headroom("replay", save(claude()), "--html", page := tmp_path / "page.html")
    assert all(f"\n {profile} " in text for profile in ("lossless", "balanced", "aggressive"))
    assert all("cannot show how the model would have behaved" in each for each in (text, page.read_text()))
    assert "<code>headroom enable claude</code>" in page.read_text()
    assert RARE_LINE in page.read_text() and page.stat().st_mode & 0o777 == 0o600
    assert not headroom_home.exists()  # a command that is run again teaches TOIN something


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


def test_a_pause_that_outlasts_the_cache_brings_a_fold(balanced, save, monkeypatch):
    path = save(Day().read_files(40).pause(7_200).read_files(0).pause(10).finish())
    report = balanced(path)
    (fold,) = report["folds"]
    assert (fold["why"], fold["time"]) == ("pause", START + 40 * 5 + 7_200)
    assert fold["tokens_freed"] == pytest.approx(fold["results"] * tokens.count(prose(0)), rel=0.1)
    # The folded tokens are not written again after the pause, and not read in the request after that.
    gone = fold["tokens_freed"] + 41 * Day.THOUGHT
    assert report["usd"]["levers"]["folds"] == pytest.approx(gone * (8 + 0.2) / 1e6, rel=0.05)

    monkeypatch.setenv("HEADROOM_FOLDS", "0")
    without = balanced(path)
    assert without["folds"] == []
    assert without["usd"]["billed"] - report["usd"]["billed"] == pytest.approx(report["usd"]["net"], rel=0.05)


def test_a_reply_that_quotes_a_folded_result_pays_for_its_retrieval(balanced, save):
    def edits(line):
        day = Day().read_files(40).pause(7_200)
        return balanced(save(day.call("Edit", {"file_path": "a.md", "old_string": line}, "ok").finish()))

    folded = edits(prose(3).splitlines()[9])
    recent = edits(prose(39).splitlines()[9])
    assert (folded["hidden_rounds"], recent["hidden_rounds"]) == (1, 0)
    assert recent["usd"]["net"] - folded["usd"]["net"] > tokens.count(prose(3)) * 8 / 1e6


def test_a_quotation_in_the_models_own_words_needs_a_retrieval_too(balanced, save):
    rows = Day().read_files(40).pause(7_200).finish(f"The file says:\n{prose(3).splitlines()[9]}")
    assert balanced(save(rows))["hidden_rounds"] == 1


@pytest.mark.parametrize("lost", [40 * Day.THOUGHT, 25_000], ids=["the reasoning", "results too"])
def test_what_the_prompt_lost_anyway_is_not_saved_again(balanced, save, lost):
    def sent(tokens_lost):
        day = Day().read_files(40).pause(7_200).call("Bash", {"command": "ls"}, "a.md").pause(7_200)
        report = balanced(save(day.lose(tokens_lost).finish()))
        return report["tokens"]["billed"], report["tokens"]["net"]

    billed, net = sent(0)
    billed_after_loss, net_after_loss = sent(lost)
    assert billed_after_loss == pytest.approx(billed, abs=1_500)  # a fold had already taken those tokens
    assert net - net_after_loss == pytest.approx(lost, abs=1_500)


def test_a_project_is_where_the_agent_began_and_not_where_its_shell_went(headroom, save):
    rows = Day().read_files(3).finish()
    rows[5:] = [row | {"cwd": "/home/dev/shop/src"} for row in rows[5:]]
    assert [row["name"] for row in headroom.json("replay", save(rows), "--by", "project")["rows"]] == ["/home/dev/shop"]


def test_a_call_that_names_what_a_view_left_out_pays_for_a_search(balanced, save):
    log = "".join(f"10:00:{n % 60:02} INFO finished job_{7_000_000 + 13 * n} in {n % 90} ms\n" for n in range(900))
    day = Day().call("Bash", {"command": "./jobs"}, log).call("Bash", {"command": "./redo job_7005421"}, "ok")
    report = balanced(save(day.finish()))
    assert (report["hidden_rounds"], report["results_retrieved"]) == (1, 1) and report["usd"]["net"] > 0


@pytest.mark.parametrize(
    ("fields", "returns"),
    [({}, 1), ({"entrypoint": "sdk-cli"}, 0), ({"lifetime": 3600}, 0), ({"isSidechain": True}, 0)],
    ids=["interactive", "headless", "login", "sub-agent"],
)
def test_a_short_pause_is_bridged_where_the_proxy_would_refresh(balanced, save, fields, returns):
    report = balanced(save(Day(**{"lifetime": 300} | fields).read_files(10).pause(400).finish()))
    assert report["returns_after_refreshes"] == returns
    assert (report["refreshes"] > 1) == bool(returns)  # the last ones are followed by no return
    assert (report["usd"]["levers"]["refreshes"] > 0) == bool(returns)


def test_a_sub_agent_under_a_login_is_never_refreshed(balanced, save, tmp_path):
    (tmp_path / "past/subagents").mkdir()
    slow = Day(300, isSidechain=True).read_files(10).call("Bash", {"command": "make"}, "ok", seconds=400).finish()
    path = save(slow, "subagents/agent-1.jsonl")
    assert balanced(path)["returns_after_refreshes"] == 1
    assert balanced(save(Day(3600).finish()).parent)["refreshes"] == 0


def test_a_model_without_late_tools_keeps_its_shared_prefix(balanced, save):
    report = balanced(save(Day(model="claude-sonnet-5").call("Bash", {"command": "./jobs"}, LOG).finish()))
    assert report["usd"]["levers"]["forfeited_prefix"] == report["tokens"]["tool_definition"] == 0


@pytest.mark.parametrize(("recorded", "assumed"), [(300, 3600), (3600, 300)])
def test_another_model_and_lifetime_give_the_bill_of_a_day_that_had_them(balanced, save, recorded, assumed):
    def day(lifetime, model):
        return Day(lifetime, model).read_files(5).pause(1_500).read_files(0).pause(5_000).finish()

    options = "--model", "claude-opus-5-6", "--cache", {300: "5m", 3600: "1h"}[assumed]
    repriced = balanced(save(day(recorded, "claude-opus-4-6")), *options)
    assert repriced["usd"] == balanced(save(day(assumed, "claude-opus-5-6")))["usd"]


def test_a_model_with_no_price_is_refused(headroom, save):
    assert "No price is known for 'opus'" in headroom("replay", save(claude()), "--model", "opus", status=2)


def test_it_names_the_clients_that_it_cannot_read_and_ends_with_the_next_step(headroom, save):
    text = headroom("replay", save(Day().read_files(40).pause(7_200).finish()))
    assert "cannot read the conversations of opencode, Copilot CLI" in text
    assert "`headroom enable claude`" in text.splitlines()[-1] and "HEADROOM_SUBSCRIPTIONS=1" in text.splitlines()[-1]
    assert "SUBSCRIPTIONS" not in headroom("replay", save(codex())).splitlines()[-1]
    assert "would not have paid" in headroom("replay", save(codex()[:3])).splitlines()[-1]
    setup.save(setup.Setup(8080, "", {}, aliases=["codex"]))
    assert "`headroom savings`" in headroom("replay", save(codex())).splitlines()[-1]
    setup.file().write_text("damaged")
    assert "`headroom enable codex`" in headroom("replay", save(codex())).splitlines()[-1]


@pytest.mark.parametrize("rows", [claude, codex, gemini])
def test_a_conversation_that_went_through_headroom_is_skipped(headroom, balanced, save, rows):
    path = save(rows())
    usage = [Usage(input=sum(USAGES[1]))]
    journal.append(Record(time=START - 60, rounds=usage))
    journal.append(Record(time=START, rounds=usage, left_alone=True))
    assert balanced(path)["requests"] == 3
    journal.append(Record(time=START, rounds=usage))
    assert "Skipped 1 conversation that went through Headroom" in headroom("replay", path, status=1)


def test_codex_files_are_read_compressed_and_as_far_as_they_go(headroom, balanced, save):
    plain = save(codex())
    packed = plain.with_name("rollout.jsonl.zst")
    packed.write_bytes(zstd.compress(plain.read_bytes()))
    expected = balanced(plain)
    plain.unlink()
    assert balanced(packed.parent) == expected
    packed.write_bytes(packed.read_bytes() + zstd.compress(b"{}")[:-3])
    assert balanced(packed) == expected and "Skipped 1 damaged line" in headroom("replay", packed)


def test_codex_conversations_that_open_alike_are_told_apart(balanced, save):
    one = codex()
    one.insert(2, {"type": "response_item", "payload": {"type": "reasoning", "summary": []}})
    other = json.loads(json.dumps(one).replace("call_1", "call_2"))
    assert balanced(save(one[:6]), save(other[:6], "other.jsonl"))["requests"] == 2


def _masked(id_):
    return [{"functionResponse": {"id": id_, "name": "run_shell_command", "response": {"output": "[masked]"}}}]


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        (gemini, {"$rewindTo": "0"}),
        (gemini, {"$rewindTo": "unknown"}),
        (gemini, {"$patch": {"removeIds": ["0", "echo"], "orderIds": ["1", "ask"]}}),
        (gemini, {"$patch": {"id": "0", "toolCalls": [{"id": "call_1", "result": _masked("call_1")}]}}),
        (gemini, {"$patch": {"updates": [{"id": "0", "toolCalls": [{"id": "call_1", "result": _masked("call_1")}]}]}}),
        (gemini, {"$set": {"messages": [{"id": "summary", "type": "user", "content": "So far so good."}]}}),
        (codex, {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
        (codex, {"type": "compacted", "payload": {"message": "So far so good."}}),
    ],
)
def test_a_result_that_the_client_took_out_saves_no_more(balanced, save, rows, change):
    changed = rows()
    changed.insert(-1 if rows is gemini else -3, change)
    report = balanced(save(changed))
    assert report["requests"] == 3
    assert report["tokens"]["removed"] * 2 == pytest.approx(balanced(save(rows()))["tokens"]["removed"], abs=2)


def test_a_terminal_shows_the_progress(save):
    reader, terminal = pty.openpty()
    command = [Path(sys.executable).with_name("headroom"), "replay", save(claude())]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(reader, 100_000).decode()
    os.close(reader)
    os.close(terminal)
    assert "Replaying" in shown and "100%" in shown and "3 requests" in shown


def test_flows_replay_to_the_tokens_that_the_proxy_then_removes(start_proxy, connect, provider, headroom, tmp_path):
    def play(proxy):
        for wire, stream in ((wire, stream) for wire in FORMATS for stream in (True, False)):
            agent = connect(wire, stream, via=proxy, sdk=False, chained=wire is RESPONSES and stream)
            agent.prepare = cached if wire is ANTHROPIC else None
            provider.script(shell("./jobs"), shell("true"), "Done.")
            agent.start()
            agent.answer(LOG)
            agent.answer("ok")

    play(start_proxy(scripts=(), options={"save_stream_file": (bare := tmp_path / "bare")}))
    play(start_proxy(options={"save_stream_file": (ours := tmp_path / "ours")}))
    records(24)
    live = headroom.json("savings")
    report = headroom.json("replay", tmp_path)
    replayed = report["profiles"]["balanced"]
    assert (replayed["requests"], replayed["results_shortened"]) == (24, 8)
    assert replayed["tokens"]["net"] == pytest.approx(live["tokens"]["net"], rel=0.01)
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
