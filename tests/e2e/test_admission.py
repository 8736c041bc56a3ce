"""The port is its owner's alone. These tests need root, to become a second user."""

import base64
import os
import subprocess
import sys

import pytest

from tests.rig.proxy import ADDON

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a second user")

NOBODY = 65534
CLIENT = r"""
import os, socket, sys
import encodings.idna  # the other user may not be able to read this Python
port, uid, request = sys.argv[1:]
os.setuid(int(uid))
with socket.create_connection(("127.0.0.1", int(port))) as connection:
    try:
        connection.sendall(request.encode())
        print(connection.recv(12).decode())
    except ConnectionError:
        pass
"""
TUNNEL = "CONNECT api.anthropic.com:443 HTTP/1.1\r\n"
BASE_URL = "GET /v1/models HTTP/1.1\r\nHost: localhost\r\n"


def answer(proxy, uid, head=TUNNEL):
    command = [sys.executable, "-S", "-c", CLIENT, str(proxy.port), str(uid), f"{head}\r\n"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize("head", [TUNNEL, BASE_URL])
def test_another_user_is_refused(proxy, provider, head):
    start = len(proxy.log)
    assert answer(proxy, NOBODY, head) == ""
    proxy.logged(f"refused.*{NOBODY}.*allow_other_users", start)
    assert provider.requests == []
    assert answer(proxy, 0) == "HTTP/1.1 200"


def test_an_ordinary_owner_is_served_beside_root(start_proxy, tmp_path):
    as_owner = tmp_path / "as_owner.py"
    as_owner.write_text("import os\n\nos.geteuid = lambda: 1234\n")
    proxy = start_proxy(scripts=(ADDON, as_owner))
    assert [answer(proxy, uid) for uid in (1234, 0, NOBODY)] == ["HTTP/1.1 200", "HTTP/1.1 200", ""]


def test_the_setting_opens_the_port(start_proxy):
    assert answer(start_proxy(allow_other_users=True), NOBODY) == "HTTP/1.1 200"


def test_logins_decide_where_there_are_any(start_proxy):
    proxy = start_proxy(options={"proxyauth": "ada:fake"})
    login = f"Proxy-Authorization: Basic {base64.b64encode(b'ada:fake').decode()}\r\n"
    assert answer(proxy, NOBODY, TUNNEL + login) == "HTTP/1.1 200"
    assert answer(proxy, NOBODY) == "HTTP/1.1 407"


def test_a_login_that_takes_any_password_opens_nothing(start_proxy):
    assert answer(start_proxy(options={"proxyauth": "any"}), NOBODY) == ""
