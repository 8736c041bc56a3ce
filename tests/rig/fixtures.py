"""The rig as pytest fixtures. A conftest.py takes them with `from tests.rig.fixtures import *`."""

import contextlib
import os

import pytest

from tests.rig import FORMATS, Agent, Http, Provider, Proxy, Sdk, Server, Store

__all__ = ["confdir", "connect", "provider", "proxy", "server", "start_proxy", "store", "stream", "wire"]


@pytest.fixture(params=FORMATS, ids=repr)
def wire(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["streamed", "plain"])
def stream(request):
    return request.param


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def provider(server):
    server.provider = Provider()
    return server.provider


@pytest.fixture(scope="session")
def confdir(tmp_path_factory):
    return tmp_path_factory.mktemp("mitmproxy")


@pytest.fixture(scope="session")
def proxy(server, confdir, tmp_path_factory):
    """One proxy with default settings, for all tests that leave it running."""
    with Proxy(server, tmp_path_factory.mktemp("proxy"), confdir=confdir) as running:
        yield running


@pytest.fixture
def start_proxy(server, confdir, tmp_path, headroom_home):
    """Starts a proxy for this test alone, on the test's HEADROOM_HOME. Takes the keywords of `Proxy`."""
    with contextlib.ExitStack() as stack:

        def start(**keywords):
            own = Proxy(server, tmp_path, **{"home": headroom_home, "confdir": confdir, "forked": True} | keywords)
            stack.callback(lambda: print(own.log[-6000:]))  # pytest shows it if the test fails
            stack.push(own)
            return own.start()

        yield start


@pytest.fixture
def store(tmp_path):
    if not Store.program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs valkey-server or redis-server")
    with Store(tmp_path) as running:
        yield running


@pytest.fixture
def connect(request, provider):
    """Makes an Agent that talks through a proxy, by default the shared one. `url` and `like` imply `sdk=False`."""
    with contextlib.ExitStack() as stack:

        def agent(
            wire,
            stream=True,
            *,
            via=None,
            sdk=True,
            http2=False,
            login=None,
            url=None,
            headers=None,
            key=None,
            **keywords,
        ):
            if via is None:
                via = request.getfixturevalue("proxy")
                seen = len(via.log)
                stack.callback(lambda: print(via.log[seen:][-6000:]))
            client = stack.enter_context(via.client(http2, login))
            if sdk and not url and "like" not in keywords:
                send = Sdk(wire, client, headers, key)
            else:
                send = Http(wire, client, url, headers, key)
            return Agent(wire, send, stream, **keywords)

        yield agent
