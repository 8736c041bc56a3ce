"""The parts of `wrap` that have too many cases to start a proxy for each."""

import os
import ssl
import subprocess
import sys
from pathlib import Path

import certifi
import pytest
import trustme

from headroom.config import HeadroomConfig, user_file
from headroom.launch import consent, trust
from headroom.launch.agents import AGENTS
from headroom.launch.company import Company
from headroom.launch.wiring import Wiring, claim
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


def test_gateways_in_the_agents_settings_are_intercepted_or_reported(tmp_path):
    (tmp_path / "config.toml").write_text(
        '[model_providers.work]\nbase_url = "https://ann:secret@llm.corp.test/v1"\n'
        "[model_providers.home]\nbase_url = 'http://localhost:11434/v1'\n"
    )
    wiring = Wiring(HeadroomConfig(hosts=["mine.test"]), AGENTS["codex"], {"CODEX_HOME": str(tmp_path)})
    assert wiring.proxy_arguments()[1:] == ["--set=headroom_hosts=mine.test", "--set=headroom_hosts=llm.corp.test"]
    [note] = wiring.blind_spots()
    assert "http://localhost:11434" in note


def test_hosts_reach_the_proxy_however_they_are_written():
    config = HeadroomConfig(hosts=["https://llm.company.test:8443/v1", "fd00::7"])
    arguments = Wiring(config, None, {"OPENAI_BASE_URL": "https://[fd00::8]/v1"}).proxy_arguments()
    hosts = Hosts([each.rpartition("=")[2] for each in arguments if "headroom_hosts" in each])
    assert all(host in hosts for host in ("llm.company.test", "fd00::7", "fd00::8"))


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
    claim(8787).parent.mkdir()
    claim(8787).touch()
    wiring = Wiring(HeadroomConfig(), AGENTS["copilot"], {name: "http://localhost:8787"})
    assert wiring.command_environment()[name] == "http://localhost:8787"
    assert "headroom savings" in next(wiring.blind_spots())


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
