"""Who may connect."""

import asyncio
import logging
import os
import sys

from mitmproxy import connection, ctx
from mitmproxy.proxy import mode_specs

from headroom import peers
from headroom.config import HeadroomConfig
from headroom.providers.hosts import is_loopback

logger = logging.getLogger(__name__)

_ROOT = 0  # can read our memory anyway, and a wrapped agent's `sudo` may inherit our address
_UNKNOWN = "it has hung up already, or its user is unknown and allow_other_users is off"


def has_logins() -> bool:
    return getattr(ctx.options, "proxyauth", None) not in (None, "", "any")


class Admission:
    name = "headroom-admission"

    def __init__(self) -> None:
        self._allow_remote = False
        self._allow_other_users = False

    def use(self, config: HeadroomConfig) -> None:
        self._allow_remote = config.allow_remote_clients
        self._allow_other_users = config.allow_other_users

    async def client_connected(self, client: connection.Client) -> None:
        if refusal := await self._refusal(client):
            level = logging.INFO if refusal == _UNKNOWN else logging.WARNING  # any check of the port hangs up at once
            logger.log(level, "Headroom refused a client at %s: %s", client.peername[0], refusal)
            client.error = "Headroom does not accept this client."

    async def _refusal(self, client: connection.Client) -> str:
        if isinstance(client.proxy_mode, mode_specs.LocalMode):  # there is no port: the user chose what to capture
            return ""
        if not is_loopback(client.peername[0]):
            return "" if self._allow_remote else "allow_remote_clients is off"
        if self._allow_other_users or has_logins():
            return ""
        user = await _user_of(client)
        if user is None:
            return _UNKNOWN
        if user not in (os.geteuid(), _ROOT):
            return f"it belongs to user {user}, and allow_other_users is off"
        return ""


async def _user_of(client: connection.Client) -> int | None:
    if client.transport_protocol != "tcp":
        return None
    if sys.platform == "linux":  # it answers sooner than a thread would start on it
        return peers.user_of(client.peername, client.sockname)
    return await asyncio.to_thread(peers.user_of, client.peername, client.sockname)
