"""The parts of `wrap` that have too many cases to start a proxy for each."""

import json
import os
import ssl
import subprocess
import sys
from pathlib import Path

import certifi
import pytest
import trustme

from headroom.cache import running
from headroom.config import HeadroomConfig, user_file
from headroom.launch import bypasses, consent, trust
from headroom.launch.agents import AGENTS
from headroom.launch.command_lines import CommandLine
from headroom.launch.company import Company
from headroom.launch.wiring import Wiring
from headroom.providers.hosts import Hosts
from headroom.urls import address_of


@pytest.mark.parametrize(
    ("listed", "around", "through"),
    [
        ("corp.test", "llm.corp.test", "notcorp.test"),
        ("a.test, .CORP.test", "corp.test", "corp.test.example"),
        ("*.corp.test", "a.b.corp.test", "test"),
        ("corp.test:443 other.test:80", "corp.test", "other.test"),
        ("10.0.0.0/8", "10.2.3.4", "11.2.3.4"),
        ("[fd00::1]", "fd00::1", "fd00::2"),
        ("", "127.0.0.2", "corp.test"),
    ],
)
def test_no_proxy_as_people_write_it(listed, around, through):
    company = Company({"ALL_PROXY": "ann:secret@proxy.test:3128", "NO_PROXY": listed})
    assert company.proxy_for("https", around, 443) is None
    assert address_of(company.proxy_for("https", through, 443)) == "http://proxy.test:3128"


def test_trust_is_added_to_the_system_and_company_roots(tmp_path):
    trust.create_authority()
    ours, public = trust.certificates(trust.certificate_file()), trust.certificates(certifi.where())
    node, pip = trustme.CA(), trustme.CA()
    damaged = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    saved = b"\xef\xbb\xbfOur root\n" + node.cert_pem.bytes() + node.private_key_pem.bytes() + damaged
    (tmp_path / "node.pem").write_bytes(saved.replace(b"\n", b"\r\n"))
    pip.cert_pem.write_to_path(tmp_path / "pip.pem")
    (tmp_path / "pip.conf").write_text(f"[global]\ncert = {tmp_path}/pip.pem\n")
    before = {"NODE_EXTRA_CA_CERTS": str(tmp_path / "node.pem"), "PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}
    after = trust.client_variables(before)

    company = trust.certificates(tmp_path / "node.pem")[:1]
    assert trust.certificates(after["NODE_EXTRA_CA_CERTS"]) == company + ours
    everything = {*public, *company, *trust.certificates(tmp_path / "pip.pem")}
    assert everything <= set(trust.certificates(trust.upstream_bundle(before)))
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"):
        assert everything | set(ours) <= set(trust.certificates(after[name]))
    assert "PRIVATE" not in Path(after["SSL_CERT_FILE"]).read_text()
    assert ssl.create_default_context(cafile=after["SSL_CERT_FILE"]).get_ca_certs()


def warnings(wiring, *arguments):
    trust.create_authority()
    return list(bypasses.find(wiring, CommandLine(wiring.agent.name, arguments), wiring.command_environment()))


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Writes files in a new home folder, from a project folder in it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in os.environ:
        if name.endswith(("_API_KEY", "_AUTH_TOKEN", "_CONFIG_DIR")) or name == "CODEX_HOME":
            monkeypatch.delenv(name)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    return write


@pytest.mark.parametrize(
    ("agent", "file", "text", "warning", "way_out"),
    [
        ("claude", ".claude/settings.json", '{"env": {"HTTPS_PROXY": "http://proxy.test"}}', "", True),
        ("claude", ".claude/settings.json", '{"env": {"https_proxy": "http://proxy.test"}}', "enable claude", True),
        ("claude", ".claude/settings.json", '{"env": {"no_proxy": "anthropic.com"}}', "NO_PROXY covers", False),
        ("claude", "project/.claude/settings.json", '{"env": {"https_proxy": "http://proxy.test"}}', "shell", False),
        ("codex", ".codex/.env", "HTTPS_PROXY=http://proxy.test", "enable codex", True),
        ("gemini", ".gemini/.env", "HTTPS_PROXY=http://proxy.test", "", True),
        ("copilot", ".copilot/settings.json", '{"proxyUrl": "http://proxy.test"}', "", True),
    ],
)
def test_a_proxy_in_an_agents_settings_is_used_or_reported(user, agent, file, text, warning, way_out):
    user(file, text)
    wiring = Wiring(HeadroomConfig(), AGENTS[agent], {})
    assert [warning in each for each in warnings(wiring)] == ([True] if warning else [])
    assert ("http://proxy.test" in wiring.proxy_environment().values()) == way_out


def test_work_that_is_done_elsewhere_is_reported(user):
    [warning] = warnings(Wiring(HeadroomConfig(), AGENTS["codex"], {}), "--remote", "ws://host.test")
    assert "`--remote`" in warning


@pytest.mark.parametrize(
    ("names", "distrusts"), [(["NODE_EXTRA_CA_CERTS"], False), (["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"], True)]
)
def test_settings_that_replace_our_certificates_are_noticed(user, names, distrusts):
    trust.create_authority()
    user(".claude/settings.json", json.dumps({"env": dict.fromkeys(names, certifi.where())}))
    environment = Wiring(HeadroomConfig(), AGENTS["claude"], {}).command_environment()
    assert bypasses.distrusts_us(AGENTS["claude"], environment) == distrusts


@pytest.mark.parametrize(
    ("agent", "variable", "file", "text", "has_key"),
    [
        ("claude", "ANTHROPIC_API_KEY", "none", "", True),
        ("claude", "OPENAI_API_KEY", "none", "", False),
        ("claude", "OTHER", ".claude/settings.json", '{"apiKeyHelper": "pass key"}', True),
        ("claude", "OTHER", ".claude/settings.json", '{"env": {"ANTHROPIC_AUTH_TOKEN": "x"}}', True),
        ("codex", "OTHER", ".codex/auth.json", '{"OPENAI_API_KEY": "sk"}', True),
        ("codex", "OPENAI_API_KEY", ".codex/auth.json", '{"tokens": {"access_token": "x"}}', False),
        ("gemini", "OTHER", ".gemini/.env", "GEMINI_API_KEY=x", True),
        ("opencode", "OPENROUTER_API_KEY", "none", "", True),
        ("copilot", "OPENAI_API_KEY", "none", "", False),
        ("python", "OPENAI_API_KEY", "none", "", True),
    ],
)
def test_an_api_key_is_recognised(user, monkeypatch, agent, variable, file, text, has_key):
    monkeypatch.setenv(variable, "x")
    user(file, text)
    assert consent.uses_key(AGENTS.get(agent)) == has_key


def test_gateways_in_the_agents_settings_are_intercepted_or_reported(tmp_path):
    (tmp_path / "config.toml").write_text(
        '[model_providers.work]\nbase_url = "https://ann:secret@llm.corp.test/v1"\n'
        "[model_providers.home]\nbase_url = 'http://localhost:11434/v1'\n"
    )
    wiring = Wiring(HeadroomConfig(), AGENTS["codex"], {"CODEX_HOME": str(tmp_path)})
    assert wiring.proxy_arguments()[1:] == ["--set=gateway_hosts=llm.corp.test"]
    [note] = warnings(wiring)
    assert "http://localhost:11434" in note


def test_a_gateway_at_an_ipv6_address_reaches_the_proxy():
    arguments = Wiring(HeadroomConfig(), None, {"OPENAI_BASE_URL": "https://[fd00::8]/v1"}).proxy_arguments()
    assert "fd00::8" in Hosts([each.rpartition("=")[2] for each in arguments if "gateway_hosts" in each])


def test_a_gateway_under_no_proxy_moves_to_a_port_without_its_password_in_arguments():
    trust.create_authority()
    signed = {"ANTHROPIC_BEDROCK_BASE_URL": "https://bedrock.corp.test"}
    variables = {"ANTHROPIC_BASE_URL": "https://ann:secret@llm.corp.test/claude", "NO_PROXY": ".corp.test"}
    wiring = Wiring(HeadroomConfig(), None, variables | signed)
    mode, port = wiring.proxy_arguments()[1].split("@")
    assert mode == "--mode=reverse:https://llm.corp.test"
    moved = {"ANTHROPIC_BASE_URL": f"http://ann:secret@127.0.0.1:{port}/claude"}
    assert (moved | signed).items() <= wiring.command_environment().items()


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "ANTHROPIC_BASE_URL"])
def test_a_running_headroom_proxy_is_used_and_not_put_behind_a_second(name):
    trust.create_authority()
    running.announce(8787, "proxy")
    wiring = Wiring(HeadroomConfig(), AGENTS["copilot"], {name: "http://localhost:8787"})
    assert wiring.command_environment()[name] == "http://localhost:8787"
    assert not warnings(wiring)


@pytest.mark.parametrize(
    "before",
    [
        b"# mine",
        b"\xef\xbb\xbf# mine\r\nprofile: lossless\r\n",
        b"# mine\n{profile: lossless}\n",
        b"# mine\n  profile: lossless\n",
        b"# mine\nprofile: lossless\n...\n",
        b"# mine\nprofile: lossless\nsubscriptions: false\n",
        "# mine\nprofile: lossless\n".encode("utf-16"),
    ],
)
def test_the_answer_is_saved_in_a_settings_file_of_any_style(before, headroom_home):
    headroom_home.mkdir()
    user_file().write_bytes(before)
    profile = HeadroomConfig.load().profile
    consent.remember(user_file(), True)
    assert HeadroomConfig.load() == HeadroomConfig(profile=profile, subscriptions=True)
    assert b"# mine" in user_file().read_bytes()


def test_a_full_log_keeps_its_newer_half(tmp_path):
    code = (
        "import logging, sys; from headroom.mitm import server\n"
        "logging.basicConfig(handlers=[logging.StreamHandler(sys.stdout), server._LogLimit()], format='%(message)s')\n"
        "for number in range(3000): logging.warning('%d %s', number, 'x' * 1000)"
    )
    with (tmp_path / "log").open("a+b") as log:
        subprocess.run([sys.executable, "-u", "-c", code], stdout=log, check=True)
        assert 400_000 < os.fstat(log.fileno()).st_size <= 1_000_000
    numbers = [int(line.split()[0]) for line in (tmp_path / "log").read_text().splitlines()]
    assert numbers == list(range(numbers[0], 3000))
