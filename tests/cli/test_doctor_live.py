"""`headroom doctor --live`, with the stand-in in the provider's place."""

import re
import subprocess

import pytest
from click.testing import CliRunner

from headroom.cli.doctor import command
from tests.cli.company_network import HEADROOM, CompanyProxy, environment_for
from tests.rig import Call, Reply, Retrieve, Think
from tests.rig.fixtures import *  # noqa: F403

KEY = "sk-ant-api03-fake"
PARTS = ["Prefix", "Late tool", "Reasoning", "Refresh", "Fold"]


def obedient(request):
    last = [entry for entry in request.entries if entry.kind != "tool"][-1]
    if last.kind == "user" and "Call run_jobs" in last.text:
        return Reply(Think(), Call("run_jobs"))
    if last.kind == "user" and "password" in last.text:
        return Reply(Think(), Retrieve(0, lines="1"))
    if last.kind == "result" and request.of("call")[-1].name == "run_jobs":
        return Reply(Think(), Retrieve(lines="200-201"))
    return Reply(Think(), last.text if last.kind == "result" else "Yes.")


@pytest.fixture
def live(server, provider, monkeypatch):
    provider.model = obedient
    provider.refuses.clear()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.plain_port}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return lambda *words, answer="y\n": CliRunner().invoke(command, ["--live", *words], answer, catch_exceptions=False)


def marks(output):
    return {name: mark for mark, name in re.findall(rf"^(ok|FAIL|\?) +({'|'.join(PARTS)})", output, re.MULTILINE)}


def test_every_part_works_through_a_company_proxy(server, provider, tmp_path):
    provider.model = obedient
    provider.refuses.clear()
    with CompanyProxy(server) as company:
        environment = environment_for(company, tmp_path) | {"ANTHROPIC_API_KEY": KEY}
        done = subprocess.run([HEADROOM, "doctor", "--live"], env=environment, input=b"y\n", capture_output=True)
    output = done.stdout.decode().replace("[y/N]: ", "\n")
    assert (done.returncode, marks(output)) == (0, dict.fromkeys(PARTS, "ok")), done
    stated, spent = map(int, re.findall(r"(?:about|cost) (\d+) cents", output))
    assert stated / 2 < spent <= stated < 30
    assert {request.url for request in provider.requests} == {"https://api.anthropic.com/v1/messages"}
    assert not (tmp_path / "headroom/store-v1").exists()


@pytest.mark.parametrize(
    ("refused", "differs"),
    [
        ("deferred tool", {"Prefix": "FAIL", "Late tool": "FAIL"}),
        ("late tool", {"Late tool": "FAIL"}),
        ("hidden round", {"Late tool": "?", "Reasoning": "FAIL", "Fold": "FAIL"}),
        ("refresh", {"Refresh": "FAIL"}),
        ("edit", {"Fold": "FAIL"}),
    ],
)
def test_refusal_fails_its_own_part_and_the_rest_is_still_tried(live, provider, refused, differs):
    provider.refuses.add(refused)
    result = live("--yes", answer="")
    assert (result.exit_code, marks(result.output)) == (1, dict.fromkeys(PARTS, "ok") | differs), result.output
    assert "the provider answered 400" in result.output


def test_deferred_tool_that_costs_the_cache_is_a_failure(live, provider):
    provider.cache.counts_deferred_tools = True
    assert re.search("FAIL Prefix .* only 0 of", live().output)


def test_model_that_does_not_do_as_asked_proves_nothing(live, provider):
    provider.model = lambda request: Reply("No.")
    assert marks(live("--yes").output) == dict.fromkeys(PARTS, "?") | {"Prefix": "ok", "Refresh": "ok"}


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_nothing_is_sent_without_a_yes(live, provider, answer):
    result = live(answer=answer)
    assert (result.exit_code, provider.requests) == (1, [])
    assert re.search(r"costs about \d+ cents", result.output)


@pytest.mark.parametrize(
    ("variable", "value", "words", "cause"),
    [
        ("ANTHROPIC_API_KEY", "", [], "must hold an API key"),
        ("ANTHROPIC_API_KEY", "sk-ant-oat01-fake", [], "must hold an API key"),
        ("ANTHROPIC_BASE_URL", "gateway", [], "not an http"),
        ("ANTHROPIC_API_KEY", KEY, ["--model=unheard-of"], "price of unheard-of"),
    ],
)
def test_bad_setup_is_named_before_anything_is_sent(live, provider, monkeypatch, variable, value, words, cause):
    monkeypatch.setenv(variable, value)
    result = live(*words)
    assert (result.exit_code, provider.requests) == (1, [])
    assert cause in result.output


def test_wrong_key_ends_it_at_once(live, provider):
    provider.script(Reply(status=401))
    assert "answered 401" in live().output
    assert len(provider.requests) == 1


def test_it_is_broken_off_at_the_stated_limit(live, provider):
    provider.model = lambda request: Reply(Think("x" * 200_000), "Yes.")
    assert "limit of cost" in live().output
    assert len(provider.requests) == 1
