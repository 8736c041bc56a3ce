"""Starting up, working behind a company's proxy, and keeping what users send to themselves."""

import stat

import httpx2
import pytest

from tests.e2e.steps import begin, go_on, retrieval_works
from tests.rig import ANTHROPIC, RARE_LINE, Proxy, Retrieve, Server, job_log, shell
from tests.rig.proxy import ADDON

FAILING_INTERCEPTOR = """
from headroom.proxy.interceptors.base import register

class Clumsy:
    name = "clumsy"

    def matches(self, tool_name, tool_input, tool_output):
        return True

    def transform(self, tool_name, tool_input, tool_output):
        return 1 / 0

register(Clumsy())
"""


@pytest.mark.parametrize(
    ("file", "keywords", "told"),
    [
        ("profile: balanced\nsubscriptons: true\n", {}, ["config.yaml", "line 2", "'subscriptions'"]),
        ("", {"profile": "agressive"}, ["HEADROOM_PROFILE", "'aggressive'"]),
        ("", {"options": {"headroom_profile": "losless"}}, ["headroom_profile", "lossless"]),
    ],
    ids=["file", "variable", "option"],
)
def test_wrong_setting_stops_start_up_and_says_what_is_right(server, confdir, tmp_path, file, keywords, told):
    proxy = Proxy(server, tmp_path, confdir=confdir, **keywords)
    proxy.home.mkdir()
    (proxy.home / "config.yaml").write_text(file)
    proxy.launch()
    try:
        assert proxy.wait() != 0
    finally:
        proxy.kill()
    assert all(words in proxy.log for words in told), proxy.log
    assert "Traceback" not in proxy.log


def test_option_outranks_variable_which_outranks_file(connect, provider, start_proxy, headroom_home):
    headroom_home.mkdir()
    (headroom_home / "config.yaml").write_text("profile: lossless\nexcluded_tools: [Bash]\n")
    proxy = start_proxy(profile="lossless", excluded_tools="Other", options={"headroom_profile": "balanced"})
    retrieval_works(connect(ANTHROPIC, via=proxy), provider)


def test_mitmproxys_own_file_may_give_numbers_switches_and_one_name_for_a_list(start_proxy, tmp_path):
    settings = {"profile": "lossless", "subscriptions": "true", "store_size_mb": 5, "excluded_tools": "Bash"}
    (tmp_path / "config.yaml").write_text("".join(f"headroom_{name}: {value}\n" for name, value in settings.items()))
    log = start_proxy(confdir=tmp_path).log
    assert "with the lossless profile" in log and "Subscription logins" not in log


def test_switch_that_is_set_without_a_value_is_on(start_proxy):
    log = start_proxy(options={"headroom_subscriptions": None}).log
    assert "Headroom is ready" in log and "Subscription logins" not in log


def test_files_are_private_and_neither_they_nor_the_log_hold_what_they_should_not(connect, provider, start_proxy):
    proxy = start_proxy()
    agent = connect(ANTHROPIC, via=proxy)
    begin(agent, provider, job_log(3000))  # large enough for a file of its own
    provider.script(Retrieve(query="pallet manifest"), "Done.")
    agent.step()
    go_on(agent, provider)
    proxy.kill()

    paths = [proxy.home, *proxy.home.rglob("*")]
    files = [path for path in paths if path.is_file()]
    assert files
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) != (0o600 if path in files else 0o700)] == []
    assert [path for path in files if agent.send.key.encode() in path.read_bytes()] == []
    assert [
        secret for secret in (agent.send.key, "pallet", "finished job", "Run the jobs") if secret in proxy.log
    ] == []


def test_original_is_not_served_under_another_api_key(connect, provider, wire):
    owner, stranger = connect(wire), connect(wire)
    begin(owner, provider)
    provider.script("Done.")
    owner.step()
    known = provider.last.hashes[0]
    provider.script(shell(), [Retrieve(hash=known), Retrieve(hash=known, query="weighs")], "Done.")
    stranger.start()
    stranger.answer(f"Someone showed me <<ccr:{known}>>")
    assert len(provider.last.results) == 3
    assert RARE_LINE.encode() not in provider.last.raw


def test_conversation_goes_on_when_its_key_is_renewed(connect, provider, wire):
    agent = connect(wire)
    log = begin(agent, provider)
    provider.script(Retrieve(lines="1-2"), "Done.", Retrieve(), "Done again.")
    agent.step()
    agent.send.key = "fake-key-renewed"
    agent.ask("Look again.")
    assert provider.last.results[-1] == log
    go_on(agent, provider)


def test_proxy_has_no_address_that_serves_originals(connect, provider, proxy):
    retrieval_works(connect(ANTHROPIC), provider)
    known = provider.last.hashes[0]
    with httpx2.Client(base_url=proxy.url, headers={"origin": "https://example.com"}, trust_env=False) as client:
        for path in (f"/{known}", f"/v1/retrieve/{known}", f"/retrieve?hash={known}"):
            assert RARE_LINE not in client.get(path).text


def test_header_cannot_name_another_upstream(connect, provider, tmp_path):
    with Server(tmp_path) as second:
        address = f"127.0.0.1:{second.plain_port}"
        headers = {"x-forwarded-host": address, "x-headroom-base-url": f"http://{address}"}
        retrieval_works(connect(ANTHROPIC, headers=headers), provider)
        assert second.provider.requests == []
    assert {request.url for request in provider.requests} == {ANTHROPIC.endpoint}


def test_first_run_and_replays_go_through_the_companys_proxy(connect, provider, start_proxy, tmp_path):
    company = start_proxy(scripts=(), confdir=tmp_path / "company")
    ours = start_proxy(options={"mode": f"upstream:{company.url}", "ssl_verify_upstream_trusted_ca": company.ca_file})
    retrieval_works(connect(ANTHROPIC, via=ours), provider)
    company.logged(f"(?s)(POST https://api.anthropic.com.*?){{{len(provider.requests)}}}")
    assert {request.url for request in provider.requests} == {ANTHROPIC.endpoint}


def test_client_from_another_machine_is_refused(provider, start_proxy, tmp_path):
    pretence = tmp_path / "pretend_remote.py"
    pretence.write_text("def client_connected(client):\n    client.peername = ('192.168.7.7', 50000)\n")
    proxy = start_proxy(scripts=(pretence, ADDON))
    with proxy.client() as client, pytest.raises(httpx2.TransportError):
        client.get(ANTHROPIC.endpoint)
    assert provider.requests == []
    proxy.logged("allow_remote_clients")


def test_two_of_us_in_series_shorten_once_and_serve_the_original(connect, provider, start_proxy):
    far = start_proxy()  # on the same store
    near = start_proxy(options={"mode": f"upstream:{far.url}", "ssl_verify_upstream_trusted_ca": far.ca_file})
    retrieval_works(connect(ANTHROPIC, via=near), provider)


def test_failing_interceptor_is_logged_and_fails_no_request(connect, provider, start_proxy, tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text(FAILING_INTERCEPTOR)
    proxy = start_proxy(interceptors=plugin)
    retrieval_works(connect(ANTHROPIC, via=proxy), provider)
    proxy.logged("clumsy.*ZeroDivisionError")


def test_another_addon_still_gets_the_log_through_its_deprecated_hook(connect, provider, start_proxy, tmp_path):
    reader = tmp_path / "reader.py"
    reader.write_text("def add_log(entry):\n    print('heard', entry.msg, flush=True)\n")
    proxy = start_proxy(scripts=[ADDON, reader])
    begin(connect(ANTHROPIC, via=proxy), provider)
    proxy.logged("heard .*results shortened")


def test_log_says_what_was_saved_and_why_a_request_was_left_alone(connect, provider, proxy):
    start = len(proxy.log)
    agent = connect(ANTHROPIC, sdk=False)
    retrieval_works(agent, provider)
    agent.send.headers["authorization"] = "AWS4-HMAC-SHA256 Credential=FAKE, Signature=00"
    agent.history = []
    begin(agent, provider)
    proxy.logged(r"api.anthropic.com: 1 of 1 results shortened.*\d+ -> \d+ tokens", start)
    proxy.logged(r"api.anthropic.com: left alone.*signature", start)
