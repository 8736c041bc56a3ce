"""A mitmproxy script that sends every connection for another machine to the stand-in provider instead.

Flows keep their real host names. RIG_PORTS holds the stand-in's TLS port and its plain one.
The script also logs what a test cannot see otherwise: the proxy's port, and the comment on each flow.
"""

import asyncio
import logging
import os

from mitmproxy import ctx

_open_connection = asyncio.open_connection


async def _redirected(host, port, **options):
    if host not in ("127.0.0.1", "localhost"):
        secure, plain = os.environ["RIG_PORTS"].split()
        port = int(secure if port == 443 else plain)
    return await _open_connection("127.0.0.1", port, **options)


def load(loader):
    asyncio.open_connection = _redirected


def running():
    logging.warning("rig: listening on %d", ctx.master.addons.get("proxyserver").listen_addrs()[0][1])


def response(flow):
    if flow.comment:
        logging.info("rig: comment %s", flow.comment)


def done():
    asyncio.open_connection = _open_connection
