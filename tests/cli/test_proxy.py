import contextlib
import signal
import socket
import ssl
import subprocess

import httpx2
import psutil
import pytest
import trustme

from tests.cli.company_network import HEADROOM, PASSWORD, CompanyProxy, environment_for
from tests.rig import (
    ANTHROPIC,
    CHAT,
    PATIENCE,
    RARE_LINE,
    Agent,
    Failed,
    Http,
    Retrieve,
    Sdk,
    eventually,
    free_port,
    job_log,
    shell,
)
from tests.rig.fixtures import *  # noqa: F403


class Running:
    def __init__(self, environment, folder, *options):
        self.port, self.log = free_port(), folder / "output"
        self.url, self.ca_file = f"http://127.0.0.1:{self.port}", folder / "headroom/ca/mitmproxy-ca-cert.pem"
        with self.log.open("w") as log:
            command = [HEADROOM, "proxy", "--port", str(self.port), *options]
            self.process = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)

    def __enter__(self):
        eventually(lambda: "is ready" in self.log.read_text() or self.process.poll() is not None, "the proxy")
        assert self.process.poll() is None, self.log.read_text()
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(PATIENCE) == 0

    def client(self, trust=None, login=None):
        context = ssl.create_default_context(cafile=trust or self.ca_file)
        return httpx2.Client(proxy=httpx2.Proxy(self.url, auth=login), verify=context, trust_env=False)


@pytest.fixture(scope="module")
def company(server):
    with CompanyProxy(server) as running:
        yield running


@pytest.fixture(scope="module")
def proxy(company, tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    environment = environment_for(company, folder) | {"NO_PROXY": "intranet.test, 127.1"}
    with Running(environment, folder, "--set", "headroom_hosts=gateway.test,127.1") as running:
        yield running


def retrieves(provider, agent):
    provider.script(shell(), Retrieve(query="pallet"), "One pallet is heavy.")
    agent.start()
    assert agent.answer(job_log()).text == "One pallet is heavy."
    assert len(provider.requests) == 3 and RARE_LINE in provider.last.results[-1]


def test_official_sdks_use_it_as_their_base_url(proxy, provider, wire, stream, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", proxy.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{proxy.url}/v1")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", proxy.url)
    with httpx2.Client(verify=False, trust_env=False) as client:
        sdk = Sdk(wire, client)
        client.event_hooks["request"].append(lambda request: request.url.port == proxy.port or pytest.fail("direct"))
        retrieves(provider, Agent(wire, sdk, stream))
    assert {httpx2.URL(request.url).host for request in provider.requests} == {httpx2.URL(wire.url(stream)).host}


def test_the_same_port_is_a_proxy_whose_hidden_rounds_go_through_the_company(proxy, provider, company):
    company.seen.clear()
    with proxy.client() as client:
        retrieves(provider, Agent(ANTHROPIC, Sdk(ANTHROPIC, client), stream=True))
    assert company.seen == ["CONNECT api.anthropic.com:443"] * 2
    assert not any("proxy-authorization" in request.headers for request in provider.requests)
    assert "word" not in proxy.log.read_text()  # the end of the password


def test_plain_http_reaches_the_company_without_a_tunnel(proxy, provider, company):
    company.seen.clear()
    with proxy.client() as client:
        retrieves(provider, Agent(CHAT, Http(CHAT, client, "http://gateway.test/v1/chat/completions")))
    assert company.seen == ["POST http://gateway.test/v1/chat/completions"] * 3


@pytest.mark.parametrize("host", ["127.1", "localhost"])  # the first is no loopback address to Headroom
def test_no_proxy_and_loopback_go_around_the_company_in_hidden_rounds_too(proxy, provider, company, server, host):
    company.seen.clear()
    with proxy.client() as client:
        retrieves(provider, Agent(CHAT, Http(CHAT, client, f"http://{host}:{server.plain_port}/v1/chat/completions")))
    assert not company.seen and not any("proxy-authorization" in request.headers for request in provider.requests)


def test_other_hosts_keep_their_own_certificate(proxy, provider, server):
    with proxy.client(trust=server.ca_file) as client:
        assert client.get("https://packages.test/simple").json() == {"path": "/simple"}


def test_it_listens_on_loopback_only(proxy):
    listening = [each.laddr for each in psutil.Process(proxy.process.pid).net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", proxy.port)]


def test_web_interface_and_proxyauth_behind_a_company_proxy_with_tls(provider, server, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    web_port = free_port()
    options = ["--web", "--no-web-open-browser", f"--web-port={web_port}", "--proxyauth", "ann:secret"]
    with contextlib.ExitStack() as stack:
        company = stack.enter_context(CompanyProxy(server, tls))
        environment = environment_for(company, tmp_path) | {"NODE_EXTRA_CA_CERTS": str(tmp_path / "company.pem")}
        proxy = stack.enter_context(Running(environment, tmp_path, *options))
        with pytest.raises(Failed, match="407"):
            Agent(ANTHROPIC, Http(ANTHROPIC, stack.enter_context(proxy.client()))).start()
        retrieves(
            provider, Agent(ANTHROPIC, Http(ANTHROPIC, stack.enter_context(proxy.client(login=("ann", "secret")))))
        )
        token = proxy.log.read_text().partition("?token=")[2].split()[0]
        web = stack.enter_context(httpx2.Client(base_url=f"http://127.0.0.1:{web_port}", params={"token": token}))
        assert any("hidden round" in flow["comment"] for flow in web.get("/flows").json())
        assert PASSWORD not in web.get("/options").text


def test_a_wrong_company_password_is_named_in_the_answer(company, tmp_path):
    environment = environment_for(company, tmp_path) | {"HTTPS_PROXY": company.url.replace("staff", "guest")}
    with Running(environment, tmp_path) as proxy:
        answer = httpx2.post(f"{proxy.url}/v1/messages", json={}, trust_env=False)
    assert answer.status_code == 502 and "407 Proxy Authentication Required" in answer.text


@pytest.mark.parametrize(("same_home", "holder"), [(True, "`headroom proxy`"), (False, "Headroom")])
def test_a_second_proxy_names_the_first(proxy, monkeypatch, same_home, holder):
    if same_home:
        monkeypatch.setenv("HEADROOM_HOME", str(proxy.log.with_name("headroom")))
    done = subprocess.run([HEADROOM, "proxy", "--port", str(proxy.port)], capture_output=True, text=True)
    assert f"in use by a running {holder}, process {proxy.process.pid}." in done.stderr


def test_a_port_in_use_gives_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = subprocess.run([HEADROOM, "proxy", "--port", str(port)], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: Port {port} is in use by another program. Choose another with --port")
