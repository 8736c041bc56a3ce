"""Everything that the docs and the examples tell a user to run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import ANTHROPIC, RARE_LINE, Call, Retrieve, Think, job_log, shell
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.real_clis import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BIN = Path(sys.executable).parent
# The snippets of a page run in order, as one program. `call_api` stands for the reader's own function.
RUNNER = """
import ast, asyncio, re, sys, types
from anthropic.types import Message

async def call_api(messages, tools):
    block = {"type": "text", "text": "Done."}
    if not any("headroom_retrieve" in str(message) for message in messages if message["role"] == "assistant"):
        hash_ = re.findall("<<ccr:([0-9a-f]+)>>", str(messages))[0]
        block = {"type": "tool_use", "id": "toolu_2", "name": "headroom_retrieve", "input": {"hash": hash_}}
    return Message.construct(role="assistant", content=[block])

running = eval(compile(sys.stdin.read(), "page", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT))
if running:
    asyncio.run(running)
"""


def snippets(page, language):
    return "\n".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text()))


def run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.name)
def test_python_snippets_run(page, tmp_path):
    run(sys.executable, "-c", RUNNER, input=snippets(page, "python"), cwd=tmp_path)


def test_the_pipe_snippet_runs(tmp_path):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    script = snippets(ROOT / "docs/library.md", "sh")
    assert "job 250 finished" in run("sh", "-ec", script, cwd=tmp_path, env=environment)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_links_name_headings_that_exist():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text()):
            assert anchor in anchors(page.parent / (file or page.name)), page.name


def test_the_demo_retrieves_what_it_had_hidden():
    _, _, view, _, reply, _ = run(sys.executable, ROOT / "examples/demo.py").split("== ")
    assert "order 7123" not in view and "heavier than its truck" in view
    assert "Order 7123 went to depot-3." in reply


def test_the_agent_loop_answers_after_a_retrieval(server, provider, tmp_path):
    provider.script(
        [Think(), Call("show_log")], [Think(), Retrieve(query="pallet")], [Think(), Call("show_log")], "Heavy."
    )
    (log := tmp_path / "app.log").write_text(job_log())
    environment = {"ANTHROPIC_API_KEY": "fake", "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.plain_port}"}

    assert run(sys.executable, ROOT / "examples/agent_loop.py", log, "Why?", env=os.environ | environment) == "Heavy.\n"
    assert RARE_LINE in provider.last.results[1] and not provider.edits


def test_the_example_interceptor_loads_in_the_proxy(start_proxy, connect, provider):
    agent = connect(ANTHROPIC, via=start_proxy(interceptors=ROOT / "examples/strip_banner.py"))
    output = "This tool is for staff only, and its use is recorded.\n" * 9 + "=== end of legal notice ===\nDeployed."
    provider.script(shell("deploy web"), Retrieve(), "Done.")
    agent.start()
    agent.answer(output)

    view, original = provider.last.results
    assert view.startswith("<<10 lines omitted: the legal notice>>\nDeployed.")
    assert original == output


@pytest.mark.early
def test_the_wheel_and_a_git_url_work_in_a_clean_environment(tmp_path):
    uv, source, python = BIN / "uv", tmp_path / "source", tmp_path / "venv/bin/python"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "tests", "docs", "__pycache__"))
    for git in (["init"], ["add", "."], ["-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m."]):
        run("git", *git, cwd=source)
    run(uv, "build", "--wheel", "--python", sys.executable, "-o", tmp_path / "dist", source)
    run(uv, "venv", "--python", sys.executable, tmp_path / "venv")
    install = [uv, "pip", "install", "--python", python, "-c", ROOT / "requirements.lock"]
    shutil.copy(ROOT / "examples/demo.py", tmp_path)
    check = "import headroom, pathlib; print((pathlib.Path(headroom.__file__).parent / 'py.typed').resolve(True))"

    for target in (f"git+{source.as_uri()}", next(tmp_path.glob("dist/*.whl"))):
        run(*install, "--reinstall-package", "headroom-mitm", target, "anthropic")
        assert str(tmp_path / "venv") in run(python, "-c", check, cwd=tmp_path)
    run(python, "-c", RUNNER, input=snippets(ROOT / "docs/library.md", "python"), cwd=tmp_path)
    assert "went to depot-3" in run(python, "demo.py", cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)})
