"""The real Claude Code and Codex go through folds, before a stand-in that holds them to the provider's rules."""

import itertools
import json
import random
import subprocess
from pathlib import Path

from tests.rig import RARE_LINE, RETRIEVE, Call, Proxy, Reply, Retrieve, Think, job_log, pass_time
from tests.rig.desk import Desk
from tests.rig.real_clis import real_cli, sandbox  # noqa: F401

NOTES = 12
HOUR = 3600
PASSWORD = "quiet-heron"


def write_notes(count=NOTES, lines=3):
    """Prose that no view would shorten, about 500 tokens a line."""
    words = ["barn", "cart", "field", "gate", "horse", "lamp", "mill", "river", "road", "stone", "tree", "wall"]
    for number in range(count):
        prose = [" ".join(random.choices(words, k=400)) for _ in range(lines)]
        Path(f"note{number}").write_text("\n".join([f"{PASSWORD}-{number}", *prose]))
    Path("jobs.log").write_text(job_log(400))


def bash(command):
    return Call("Bash", {"command": command})


def codex_exec(command):
    return Call("exec", f"text((await tools.exec_command({json.dumps({'cmd': command})})).output);")


def long_task(run):
    """Reads the notes, and then takes enough steps for them to be old."""
    reading = [Think(), *(run(f"cat note{number}") for number in range(NOTES))]
    return [reading, *([Think(), run(f"echo step {number}")] for number in range(12)), [Think(), "All is read."]]


class Model:
    """Follows a script in the agent's own requests, and gives side requests a short answer."""

    def __init__(self, provider):
        self.replies = []
        self.requests = []
        provider.model = self
        provider.bound = True
        provider.refuses.clear()

    def __call__(self, request):
        if len(request.tools) < 2 or request.headers.get("x-claude-code-request-class", "main") != "main":
            return Reply("<summary>The notes were read.</summary>")
        self.requests.append(request)
        return Reply(*self.replies.pop(0))


def through(desk, proxy):
    trust = str(proxy.ca_file)
    desk.environment |= {"HTTPS_PROXY": proxy.url, "NODE_EXTRA_CA_CERTS": trust, "CODEX_CA_CERTIFICATE": trust}


def check_fold(model, provider):
    before, folded, retrieved = model.requests[-3:]
    assert len(folded.hashes) >= NOTES and PASSWORD not in "".join(folded.results), folded.results
    assert folded.usage.prompt < before.usage.prompt - 12_000
    assert before.of("reasoning") and not folded.of("reasoning")
    assert any(note.read_text() in retrieved.results[-1] for note in Path().glob("note*")), retrieved.results[-1]
    assert not [request.rejection for request in provider.requests if request.rejection]


def claude_code_in_a_terminal(program):
    """Runs in the sandbox."""
    write_notes()
    with Desk(program) as desk, Proxy(desk.server, desk.home) as proxy:
        provider = desk.server.provider
        model = Model(provider)
        through(desk, proxy)
        terminal = desk.terminal()
        terminal.start("claude --allowedTools Bash")
        terminal.see("❯")

        def ask(text, *replies):
            model.replies += replies
            terminal.enter(text, until=replies[-1][-1])

        ask("Good morning", [Think(), bash("cat note0 | wc")], [Think(), "And to you."])
        assert all(RETRIEVE in each.deferred and RETRIEVE not in each.tools for each in model.requests)
        assert model.requests[0].usage.cache_read > 1_000  # the prefix that users share

        pass_time(700, provider, proxy)
        assert len(provider.refreshes) == 2, proxy.log
        ask("Look at the jobs", [Think(), bash("cat jobs.log")], [Think(), Retrieve()], [Think(), "A heavy pallet."])
        assert RETRIEVE in model.requests[-2].tools and RARE_LINE in model.requests[-1].results[-1]
        for before, request in itertools.pairwise(model.requests):
            assert request.usage.cache_read == before.usage.cache_read + before.usage.cache_write

        ask("Read the notes", *long_task(bash))
        pass_time(HOUR, provider, proxy)
        ask("What was the password", [Think(), Retrieve()], [Think(), "I have it again."])
        check_fold(model, provider)
        ask("Thank you", [Think(), "With pleasure."])
        assert model.requests[-1].usage.cache_read == model.requests[-2].usage.prompt

        terminal.enter("/clear", until=r"(?s)\A(?!.*With pleasure)")
        ask("Something else", [Think(), bash("cat note1 note2")], [Think(), "A fresh start."])
        seen = len(provider.refreshes)
        pass_time(400, provider, proxy)
        assert [each.entries for each in provider.refreshes[seen:]] == [model.requests[-1].entries]
        terminal.enter("/exit", until="shell>")
        pass_time(HOUR, provider, proxy)
        assert len(provider.refreshes) == seen + 1
        assert not [request.rejection for request in provider.requests if request.rejection]


def test_claude_code_gets_refreshes_a_late_tool_and_a_fold(real_cli, sandbox):  # noqa: F811
    sandbox.call(claude_code_in_a_terminal, real_cli("claude"))
    assert not any(RETRIEVE in file.read_text() for file in sandbox.home.glob(".claude/projects/*/*.jsonl"))


def headless(desk, *command):
    done = subprocess.run(command, env=desk.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done
    return done.stdout


def codex_resumes(program):
    """Runs in the sandbox."""
    write_notes()
    with Desk(program) as desk, Proxy(desk.server, desk.home) as proxy:
        provider = desk.server.provider
        model = Model(provider)
        through(desk, proxy)
        options = ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
        model.replies += long_task(codex_exec)
        assert "All is read." in headless(desk, program, "exec", *options, "Read the notes")
        pass_time(2 * HOUR, provider, proxy)
        model.replies += [[Think(), Retrieve()], [Think(), "I have it again."]]
        assert "I have it again." in headless(desk, program, "exec", "resume", "--last", *options, "The password?")
        check_fold(model, provider)
        model.replies += [[Think(), "With pleasure."]]
        assert "With pleasure." in headless(desk, program, "exec", "resume", "--last", *options, "Thank you")
        assert model.requests[-1].usage.cache_read == model.requests[-2].usage.prompt
        assert not provider.refreshes


def test_codex_goes_through_a_fold(real_cli, sandbox):  # noqa: F811
    sandbox.call(codex_resumes, real_cli("codex"))


def claude_code_compacts(program):
    """Runs in the sandbox. Claude Code gives this model 200,000 tokens, and compacts at about 167,000."""
    write_notes(count=32, lines=11)
    with Desk(program) as desk, Proxy(desk.server, desk.home) as proxy:
        provider = desk.server.provider
        model = Model(provider)
        provider.bound = False  # as with this model; Claude Code keeps the last turn's reasoning through a compaction
        through(desk, proxy)
        claude = [program, "--model", "claude-opus-4-6", "--allowedTools", "Bash", "-p"]
        reads = [bash(f"cat note{number}") for number in range(32)]
        model.replies += [[Think(), *reads[start : start + 5]] for start in range(0, 20, 5)]
        model.replies += long_task(bash)[1:]
        headless(desk, *claude, "Read the notes")
        unfolded = model.requests[-1]

        pass_time(HOUR, provider, proxy)
        seen = len(model.requests)
        model.replies += [*([Think(), read] for read in reads[20:]), [Think(), "All is read."]]
        assert "All is read." in headless(desk, *claude, "Read the rest", "--continue")
        hidden = unfolded.usage.prompt - model.requests[seen].usage.prompt
        assert hidden > 100_000
        [compaction] = [each for each in provider.requests if "compaction" in each.headers.values()]
        assert len(compaction.hashes) >= 20
        assert not [request.rejection for request in provider.requests if request.rejection]
        assert 150_000 < compaction.usage.prompt + hidden < 185_000, (compaction.usage, hidden)


def test_claude_code_compacts_in_time_though_folds_hide_most_of_its_history(real_cli, sandbox):  # noqa: F811
    sandbox.call(claude_code_compacts, real_cli("claude"))
