"""Folds, in one process, against a provider with the real rules for an edit."""

import json

import pytest

import headroom
from headroom.ccr.our_tool import Tool
from tests.ccr.direct import Direct
from tests.ccr.long_work import (
    LONG_PAUSE,
    STUB,
    agent_for,
    extends,
    lenient_provider,
    read,
    say,
    strip_thinking,
    stubs,
    work,
)
from tests.rig import (
    ANTHROPIC,
    CHAT,
    FORMATS,
    GEMINI,
    RESPONSES,
    RETRIEVE,
    Agent,
    Call,
    Retrieve,
    Think,
    in_process,
    job_log,
    screenshot,
    shell,
    source_file,
)


@pytest.fixture
def provider():
    return lenient_provider()


@pytest.fixture
def begin(provider, headroom_home):
    def begin(wire=ANTHROPIC, like=None, **settings):
        if wire is GEMINI:
            settings.setdefault("cache_minutes", 30)
        return agent_for(wire, Direct(wire, provider, headroom_home, **settings), **like or {})

    return begin


def after_a_pause(agent, provider, *replies):
    provider.skipped += LONG_PAUSE
    return say(agent, provider, *replies)


def large(count=4):
    return [(read(f"/src/large_{number}.py"), source_file(300)) for number in range(count)]


def written(functions=3000):
    """A call whose arguments never fold, and so make a warm cache dear to break."""
    return Call("Write", {"file_path": "/src/new.py", "content": source_file(functions)}), "Created."


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_old_results_fold_after_a_pause_and_come_back_whole_or_in_part(wire, begin, provider):
    agent = begin(wire)
    files = work(agent, provider)
    warm = provider.last
    name = files[2].split()[1].partition("(")[0]
    asks = [Retrieve(marker=0), Retrieve(marker=1, lines="4-5"), Retrieve(marker=2, query=name)]
    folded = after_a_pause(agent, provider, [Think(), *asks], [Think(), "Found."])

    assert len(stubs(folded)) == 4
    assert folded.results[4:] == warm.results[4:]
    for kind in ("user", "text", "call"):
        assert folded.of(kind)[: len(warm.of(kind))] == warm.of(kind)
    assert bool(folded.of("reasoning")) == (wire in (CHAT, GEMINI))
    whole, lines, found = provider.last.results[-3:]
    assert whole == files[0]
    assert "\n".join(files[1].split("\n")[3:5]) in lines and len(lines) < 300
    assert f"def {name}" in found and len(found) < len(files[2]) / 4

    before = provider.last
    agent.send.restart(folds=False)
    assert extends(say(agent, provider), before)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda agent: setattr(agent.like, "model", "claude-opus-5-5"), "model"),
        (lambda agent: setattr(agent.like, "own_prompt", "Another folder."), "prefix"),
        (lambda agent: setattr(agent, "tools", (*agent.tools, "Deploy")), "prefix"),
    ],
)
def test_a_change_by_the_client_is_a_cold_moment(change, why, begin, provider):
    agent = begin()
    work(agent, provider)
    change(agent)
    assert len(stubs(say(agent, provider))) == 4
    assert agent.send.conversation.new_fold.why == why


def test_a_warm_cache_is_broken_only_once_carrying_has_cost_as_much(begin, provider):
    agent = begin()
    work(agent, provider, [*large(), written(900)])
    quiet = 0
    while not stubs(say(agent, provider)):
        quiet += 1
        assert quiet < 20
    assert quiet >= 2
    assert agent.send.conversation.new_fold.why == "carried"


def test_a_second_fold_reads_what_the_first_one_left_from_the_cache(begin, provider):
    agent = begin()
    work(agent, provider, [*large(), written(300)])
    first = after_a_pause(agent, provider)
    work(agent, provider, large(8))
    second = say(agent, provider)
    assert len(stubs(second)) == 12
    assert second.usage.cache_read > 0.9 * first.usage.prompt


@pytest.mark.parametrize(
    "settings", [{"folds": False}, {"profile": "lossless"}, {"excluded_tools": ["read"]}], ids=lambda each: str(*each)
)
def test_settings_hold_for_folds(settings, begin, provider):
    agent = begin()
    agent.send.restart(**settings)
    work(agent, provider)
    before = provider.last
    assert extends(after_a_pause(agent, provider), before)


def test_what_came_under_an_opt_out_never_folds_and_such_a_request_makes_no_fold(begin, provider):
    agent = begin()
    agent.send.caller["hold"] = "it opted out"
    kept = work(agent, provider, large(1), recent=0)
    agent.send.caller.clear()
    work(agent, provider)
    agent.send.caller["hold"] = "it opted out"
    assert not stubs(after_a_pause(agent, provider))
    agent.send.caller.clear()
    folded = after_a_pause(agent, provider)
    assert len(stubs(folded)) == 4
    assert folded.results[0] == kept[0]


def test_nothing_folds_where_little_is_freed_or_the_lifetime_or_the_price_is_unknown(begin, provider):
    for agent, old in [
        (begin(), [(read("/src/a.py"), source_file(150))]),
        (begin(GEMINI, cache_minutes=0), None),
        (begin(like={"model": "a-model-with-no-price"}), None),
    ]:
        work(agent, provider, old)
        before = provider.last
        assert extends(after_a_pause(agent, provider), before)


def test_nothing_folds_while_a_call_is_open(begin, provider):
    agent = begin()
    work(agent, provider, recent=14)
    provider.script([Think(), shell()], [Think(), "Done."])
    agent.history[-1:] = []
    agent.step()
    before = provider.last
    provider.skipped += LONG_PAUSE
    agent.add_results("late")
    agent.ask("Stop that.")
    assert extends(provider.last, before)


def test_recent_results_and_those_that_instruct_stay(begin, provider):
    agent = begin()
    agent.tools = (*agent.tools, "Skill", "Agent", "ExitPlanMode")
    prose = [f"Rule {number}: never drop table {number}.\n" * 200 for number in range(5)]
    instructing = [
        *((Call(name, {"input": "x"}), text) for name, text in zip(agent.tools[-3:], prose, strict=False)),
        (read("/home/dev/.claude/skills/release/SKILL.md"), prose[3]),
        (shell(), f"The user doesn't want to proceed with this tool use. The user said:\n{prose[4]}"),
    ]
    work(agent, provider, [*instructing, *large(5)], recent=10)  # the last read is one of the last 12 replies
    before = provider.last
    folded = after_a_pause(agent, provider)
    changed = [number for number, text in enumerate(before.results) if folded.results[number] != text]
    assert changed == [5, 6, 7, 8]


def test_a_short_result_stays_for_longer(begin, provider):
    for recent, folds in [(12, False), (30, True)]:
        agent = begin()
        work(agent, provider, [(read("/src/short.py"), source_file(15)), *large()], recent)
        assert after_a_pause(agent, provider).results[0].startswith(STUB) == folds


REMINDER = "\n<system-reminder>\nThe user adds: keep the old API.\n</system-reminder>"
FIGURE = "\n<system-reminder>\n<total_tokens>9000 tokens left</total_tokens>\n</system-reminder>"


def test_a_reminder_stays_below_the_stub_unless_it_is_a_figure(begin, provider):
    agent = begin()
    old = [(read("/src/a.py"), source_file(300) + REMINDER), *large()]
    work(agent, provider, [(call, text + FIGURE) for call, text in old])
    first, *others = stubs(after_a_pause(agent, provider))
    assert first.partition("\n")[2] == (REMINDER + FIGURE).lstrip()
    assert len(others) == 4 and not any("reminder" in each for each in others)


def test_no_stub_takes_a_reminder_out_of_a_wrapper(begin, provider):
    agent = begin()
    page = f"<untrusted_context>\n{source_file(300)}{REMINDER}\n</untrusted_context>{FIGURE}"
    work(agent, provider, [(shell("curl example.com"), page), *large()])
    shown = provider.last.results[0]
    folded = after_a_pause(agent, provider)
    assert (len(stubs(folded)), folded.results[0] == shown) == (4, True)


@pytest.mark.parametrize("kind", ["compaction", "auxiliary"])
def test_side_requests_replay_folds_and_never_make_one(kind, begin, provider):
    agent = begin()
    work(agent, provider)
    side = agent.fork()
    side.like.kind = kind
    assert not stubs(after_a_pause(side, provider))
    folded = after_a_pause(agent, provider)
    assert stubs(folded)
    side = agent.fork()
    side.like.kind = kind
    assert extends(say(side, provider), folded)


def test_a_fold_is_the_same_for_a_count_a_restart_and_a_fork_before_any_reply(begin, provider):
    agent = begin()
    work(agent, provider)
    count_url = ANTHROPIC.url(False) + "/count_tokens"
    provider.skipped += LONG_PAUSE
    agent.history.append(ANTHROPIC.user("Go on."))
    assert STUB not in json.dumps(agent.send.converse(agent.request(), count_url).request)

    sent = agent.send.converse(agent.request(), ANTHROPIC.url(False)).request  # and the proxy is killed
    assert STUB in json.dumps(sent)
    provider.skipped -= LONG_PAUSE
    agent.send.restart(folds=False)
    assert agent.send.converse(agent.request(), count_url).request["messages"] == sent["messages"]
    agent.history.pop()
    assert len(stubs(say(agent, provider))) == 4


def test_a_rewind_and_a_fork_that_went_on_earlier_keep_their_own_history(begin, provider):
    agent = begin()
    work(agent, provider, [*large(), written()], recent=13)
    rewound = agent.fork()
    early = agent.fork()
    unfolded = say(early, provider)
    assert not stubs(unfolded)
    assert stubs(after_a_pause(agent, provider))

    agent.send.restart(folds=False)
    assert extends(say(early, provider), unfolded)
    rewound.history[-1:] = []
    provider.script([Think(), "Again."])
    rewound.step()
    assert provider.last.entries == unfolded.entries[: len(provider.last.entries)]


def test_no_reference_points_into_a_fold(begin, provider):
    agent = begin()
    old = large(5)
    work(agent, provider, [*old, written()])
    work(agent, provider, old[:1], recent=0)
    assert "same as" in provider.last.results[-1]
    folded = after_a_pause(agent, provider)
    assert folded.results[0] == old[0][1]  # a recent view needs it
    assert len(stubs(folded)) == 4

    work(agent, provider, old[1:2], recent=0)
    assert provider.last.results[-1] == old[1][1]


def test_unchanged_is_answered_with_the_text_of_a_folded_read(begin, provider):
    note = "File unchanged since last read. The content from the earlier Read tool_result is still current."
    agent = begin()
    old = large(5)
    work(agent, provider, [*old, written()])
    work(agent, provider, [(old[0][0], note)], recent=0)
    folded = after_a_pause(agent, provider)
    assert (folded.results[0], folded.results[-1]) == (old[0][1], note)

    work(agent, provider, [(Call("Read", {**old[1][0].arguments, "offset": 1}), note)], recent=0)
    assert provider.last.results[-1] == old[1][1]
    before = provider.last
    agent.send.restart()
    assert extends(say(agent, provider), before)


@pytest.mark.parametrize("wire", [ANTHROPIC, RESPONSES, GEMINI], ids=repr)
def test_images_and_secrets_fold_and_come_back_without_touching_the_disk(wire, begin, provider, headroom_home):
    agent = begin(wire)
    picture = screenshot(100)
    secrets = "".join(f"TOKEN_{number}=quetzalcoatl{number * 7919}\n" for number in range(60))
    work(agent, provider, [(read("/tmp/shot.png"), picture), (read("/src/.env"), secrets), *large()], recent=30)
    shown = provider.last.of("result")[0].images
    asks = [Retrieve(marker=0), Retrieve(marker=1), Retrieve(marker=1, lines="3")]
    folded = after_a_pause(agent, provider, [Think(), *asks], [Think(), "Seen."])
    assert len(stubs(folded)) == 6 and not folded.of("result")[0].images
    image, whole, line = provider.last.of("result")[-3:]
    assert shown and image.images == shown
    assert whole.text == secrets and "TOKEN_2=" in line.text

    before = provider.last
    agent.send.restart()
    assert extends(say(agent, provider), before)
    stored = on_disk(headroom_home)
    assert (stored.count(b"quetzalcoatl"), stored.count(picture.data[300:360].encode())) == (0, 0)


def test_large_images_do_not_stop_a_log_from_being_cut(begin, provider):
    agent = begin()
    log = job_log()
    work(agent, provider, [(read("/tmp/shot.png"), screenshot(2700)), (shell(), log)], recent=0)
    assert len(provider.last.results[1]) < len(log) / 2


@pytest.mark.parametrize("mixed", [False, True])
def test_old_answers_of_hidden_rounds_fold_too(mixed, begin, provider):
    agent = begin()
    log = job_log(900)
    provider.script([Think(), shell()], [Think(), Retrieve(), *[shell()] * mixed], [Think(), "Read."])
    agent.start()
    agent.answer(log)
    if mixed:
        agent.answer("ok")
    work(agent, provider, recent=50)
    assert log in provider.last.results
    folded = after_a_pause(agent, provider, [Think(), Retrieve(marker=1)], [Think(), "Again."])
    assert folded.results[1].startswith(STUB)
    assert provider.last.results[-1] == log


def test_results_that_are_always_wanted_back_stop_being_folded(begin, provider):
    folded = []
    for _ in range(6):
        agent = begin()
        work(agent, provider)
        provider.skipped += LONG_PAUSE
        agent.history.append(ANTHROPIC.user("Go on."))
        fold = agent.send.converse(agent.request(), ANTHROPIC.url(False)).new_fold
        folded.append(fold.results if fold else 0)
        provider.script([Think(), *(Retrieve(marker=n) for n in range(folded[-1]))] if fold else "Done.")
        provider.script(*["Done."] * bool(fold))
        agent.step()
    assert folded[0] == 4
    assert folded[-1] == 0


def test_a_tool_that_would_forfeit_the_shared_prefix_waits_for_a_fold_that_pays(begin, provider):
    agent = begin(like={"late_tools": False})
    log = job_log()
    work(agent, provider, [(shell(), log), *large()])
    assert RETRIEVE not in provider.last.tools
    assert provider.requests[0].usage.cache_read > 4000
    assert provider.last.results[0] == log

    folded = after_a_pause(agent, provider, [Think(), Retrieve(marker=0)], [Think(), "Found."])
    assert agent.send.conversation.tool is Tool.DECLARED
    assert len(stubs(folded)) == 5
    assert provider.last.results[-1] == log
    before = provider.last
    agent.send.restart()
    assert extends(say(agent, provider), before)


@pytest.mark.parametrize("cut_first", [False, True])
def test_a_stub_stands_for_all_of_a_result_that_gemini_cli_cuts(begin, provider, cut_first):
    agent = begin(GEMINI)
    log = work(agent, provider, [(shell(), job_log()), *large()], recent=30)[0]
    result = agent.history[2]["parts"][0]["functionResponse"]["response"]
    cut = f"{log[:2048]}\n... [Tool output collapsed from previous turn: 9000 bytes omitted to conserve memory] ..."
    if cut_first:
        result["output"] = cut
    assert len(stubs(after_a_pause(agent, provider, [Think(), Retrieve(marker=0)], [Think(), "Found."]))) == 5
    assert provider.last.results[-1] == log
    before = provider.last
    result["output"] = cut
    assert extends(say(agent, provider, [Think(), Retrieve(marker=0)], [Think(), "Found."]), before)
    assert provider.last.results[-1] == log


def test_references_are_written_out_once_the_provider_may_clear_results(begin, provider):
    agent = begin()
    old = large(1)
    work(agent, provider, [*old, (Call("Write", {"file_path": "/src/b.py", "content": "b"}), "ok"), *old], recent=0)
    assert "same as" in provider.last.results[2]
    agent.parameters["context_management"] = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    written_out = say(agent, provider)
    assert written_out.results[2] == old[0][1]
    assert extends(say(agent, provider), written_out)


@pytest.mark.parametrize("wire", FORMATS, ids=repr)
def test_the_library_folds_when_asked_and_keeps_the_fold(wire, provider, headroom_home):
    agent = Agent(wire, in_process(wire, provider))
    files = work(agent, provider)
    assert headroom.compress(agent.history, fold=True)[0] == agent.history  # it is not the user's turn
    agent.history.append(wire.user("Go on."))
    assert headroom.compress(agent.history)[0] == agent.history

    folded, meta = headroom.compress(agent.history, fold=True)
    assert json.dumps(folded).count(STUB) == 4
    assert meta["transforms_applied"] == ["fold"]
    assert meta["tokens_after"] < meta["tokens_before"] / 4
    assert [headroom.retrieve(hash_) for hash_ in meta["ccr_hashes"]] == files
    assert on_disk(headroom_home).count(files[0][4:17].encode()) == 0

    def through_library(body):
        body[wire.history] = [*body[wire.history][: -len(agent.history)], *headroom.compress(agent.history)[0]]

    agent.prepare = through_library
    provider.script([Think(), "Fine."])
    agent.step()
    first = provider.last
    assert len(stubs(first)) == 4
    assert extends(say(agent, provider), first)


def test_coming_back_to_a_warm_cache_makes_no_fold(begin, provider):
    agent = begin()
    through_us = agent.send
    work(agent, provider, [*large(), written()])
    provider.skipped += LONG_PAUSE
    agent.send = in_process(ANTHROPIC, provider)
    without_us = say(agent, provider)  # seconds ago, so the cache is warm
    agent.send = through_us
    back = say(agent, provider)
    assert extends(back, without_us), (through_us.conversation.cold, back.usage)


def test_an_unrecorded_reply_is_not_taken_for_a_pause(begin, provider):
    agent = begin()
    send = agent.send
    straight = in_process(ANTHROPIC, provider)
    straight.headers = send.headers
    work(agent, provider, [*large(), written()])
    provider.script([Think(), shell()], [Think(), "I was about"])
    agent.ask("Build it.")
    provider.skipped += LONG_PAUSE  # a long build
    agent.send = lambda body, stream: straight(send.converse(body, ANTHROPIC.url(stream)).request, stream)
    agent.answer("built")
    before = provider.last
    agent.send = send
    assert extends(say(agent, provider), before), send.conversation.cold


def test_a_rewind_is_not_taken_for_a_pause(begin, provider):
    agent = begin()
    work(agent, provider, [*large(), written()])
    rewound = agent.fork()
    provider.skipped += 200
    say(agent, provider)
    provider.skipped += 200
    request = say(rewound, provider)
    assert not stubs(request), (agent.send.conversation.cold, request.usage)


def test_reasoning_that_a_change_of_tool_voided_in_mid_turn_goes_at_the_next_turn(begin, provider):
    agent = begin()
    provider.script([Think(), shell()], [Think(), shell()])
    agent.start()
    agent.answer(job_log())
    agent.like.model, agent.like.late_tools = "claude-sonnet-5", False
    provider.bound = False  # that model does not check
    provider.script("Done.")
    agent.answer("ok")
    agent.like.model, agent.like.late_tools = "claude-opus-5-6", True
    provider.bound = True
    assert not say(agent, provider).of("reasoning")


def test_reasoning_that_the_client_left_out_of_the_folding_request_stays_out(begin, provider):
    agent = begin()
    work(agent, provider)
    agent.like.model = "claude-haiku-5-5"
    agent.prepare = lambda body: strip_thinking(body["messages"])  # not this model's
    assert stubs(say(agent, provider, "Plain."))
    agent.like.model = "claude-opus-5-6"
    agent.prepare = None
    assert not say(agent, provider).of("reasoning")


def test_a_turn_of_reasoning_alone_does_not_vanish(begin, provider):
    agent = begin()
    agent.history += [ANTHROPIC.user("Hello."), {"role": "system", "content": "A reminder."}]
    provider.script([Think()])  # broken off after its signed part
    agent.step()
    work(agent, provider)
    assert stubs(after_a_pause(agent, provider))


def test_a_folded_secret_that_the_model_then_uses_stays_off_the_disk(begin, provider, headroom_home):
    agent = begin()
    secrets = "".join(f"TOKEN_{number}=quetzalcoatl{number * 7919}\n" for number in range(60))
    work(agent, provider, [(read("/src/.env"), secrets), *large()], recent=30)
    use = shell("TOKEN_2=quetzalcoatl15838 ./deploy")
    after_a_pause(agent, provider, [Think(), Retrieve(marker=0)], [Think(), use])
    assert provider.last.results[-1] == secrets
    assert on_disk(headroom_home).count(b"quetzalcoatl") == 0


def test_an_opt_out_holds_though_its_reply_was_not_recorded(begin, provider):
    agent = begin()
    send = agent.send
    straight = in_process(ANTHROPIC, provider)
    straight.headers = send.headers
    provider.script([Think(), read("/src/kept.py")], [Think(), "I was about"])
    agent.start()
    send.caller["hold"] = "it opted out"
    agent.send = lambda body, stream: straight(send.converse(body, ANTHROPIC.url(stream)).request, stream)
    kept = source_file(300)
    agent.answer(kept)
    send.caller.clear()
    agent.send = send
    work(agent, provider)
    assert after_a_pause(agent, provider).results[0][:60] == kept[:60]


@pytest.mark.parametrize(
    "call",
    [
        read("/src/CLAUDE.local.md"),
        read("/src/AGENTS.override.md"),
        read("/src/PLANS.md"),
        read("/src/IMPLEMENTATION_PLAN.md"),
        read("/src/.claude/commands/release.md"),
        Call("read_many_files", {"include": ["GEMINI.md"]}),
        Call("exec", {"input": 'text(await tools.exec_command({cmd: "sed -n 1,200p .agents/skills/a/SKILL.md"}))'}),
        Call("exec", {"input": 'text(await tools.exec_command({cmd: "cat skills/a/SKILL.md | head -200"}))'}),
        shell("cat ~/.claude/plans/quiet-otter.md; git status"),
    ],
    ids=lambda call: json.dumps(call.arguments),
)
def test_files_that_instruct_stay(call, begin, provider):
    agent = begin()
    agent.tools = (*agent.tools, "read_many_files", "exec")
    work(agent, provider, [(call, "Never drop the ledger table.\n" * 300), *large()])
    folded = after_a_pause(agent, provider)
    assert len(stubs(folded)) == 4 and not folded.results[0].startswith(STUB)


def test_a_refused_write_from_before_the_tool_does_not_move_its_offer(begin, provider):
    agent = begin(like={"late_tools": False})
    numbered = "".join(f"{n + 1}\t{line}\n" for n, line in enumerate(source_file(300).split("\n")))
    work(agent, provider, [(read("/src/n.py"), numbered)], recent=0)
    view = provider.last.results[-1]
    assert "<<L1" in view
    say(agent, provider, [Think(), Call("Write", {"file_path": "/src/c.py", "content": view})], [Think(), "Sorry."])
    before = provider.last
    agent.like.late_tools = True  # or the day of a refusal is over
    assert extends(say(agent, provider), before)


def test_nothing_folds_where_the_next_request_might_bring_no_history(begin, provider):
    agent = begin(RESPONSES)
    agent.parameters["store"] = True
    work(agent, provider)
    assert not stubs(after_a_pause(agent, provider))
