"""Who may connect."""

import logging

from mitmproxy import connection
from mitmproxy.proxy import mode_specs

from headroom.config import HeadroomConfig
from headroom.providers.hosts import is_loopback

logger = logging.getLogger(__name__)


class Admission:
    name = "headroom-admission"

    def __init__(self) -> None:
        self._allow_remote = False

    def use(self, config: HeadroomConfig) -> None:
        self._allow_remote = config.allow_remote_clients

    def client_connected(self, client: connection.Client) -> None:
        local = is_loopback(client.peername[0]) or isinstance(client.proxy_mode, mode_specs.LocalMode)
        if not local and not self._allow_remote:
            logger.warning("Headroom refused a client at %s: allow_remote_clients is off", client.peername[0])
            client.error = "Headroom accepts only clients on this machine."
