"""Runs mitmdump or mitmweb with Headroom in this process."""

import asyncio
import contextlib
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mitmproxy import ctx, http, master, options
from mitmproxy.tools import cmdline, main

from headroom.mitm.egress import Company, Egress

logger = logging.getLogger(__name__)

LOG_BYTES = 1_000_000
_GRACE_S = 3
_QUIET_S = 1
_ROUTINE = re.compile(r"(\[replay\] )?((client|server) (dis)?connect|Streaming (request|response))\b")


def run(
    arguments: Sequence[str], confdir: Path, roots: Path, company: Company, *, web: bool, extra_addons: Sequence[object]
) -> None:
    """Serve until a signal ends it. `roots` verify providers. `arguments` are mitmproxy's, and override the rest."""

    def make(opts: options.Options) -> master.Master:
        opts.update(confdir=str(confdir), listen_host="127.0.0.1", ssl_verify_upstream_trusted_ca=str(roots))
        made = _web_master(opts) if web else _dump_master(opts)
        made.addons.add(Egress(company), *extra_addons)
        return made

    for name in ("mitmproxy.proxy.server", "mitmproxy.addons.clientplayback"):
        logging.getLogger(name).addFilter(_is_news)
    factory: Any = make
    arguments = ["-s", str(Path(__file__).with_name("script.py")), *arguments]
    if web:
        main.run(factory, cmdline.mitmweb, arguments)
    else:
        main.run(factory, cmdline.mitmdump, arguments, _no_filters)


def _dump_master(opts: options.Options) -> master.Master:
    from mitmproxy.tools.dump import DumpMaster

    return DumpMaster(opts)


def _web_master(opts: options.Options) -> master.Master:
    from mitmproxy.tools.web.master import WebMaster

    return WebMaster(opts)


def _no_filters(arguments: Any) -> dict[str, Any]:
    if arguments.filter_args:  # mitmdump takes any stray word for one
        sys.exit(f"Error: {arguments.filter_args[0]!r} is not an option. See headroom proxy --help.")
    return {}


def _is_news(record: logging.LogRecord) -> bool:
    routine = record.levelno == logging.INFO and _ROUTINE.match(record.getMessage())
    return not routine or ctx.options.termlog_verbosity == "debug"


class Owned:
    """Talks to the process that owns this proxy, over standard input.

    It says when the proxy is ready. Any word from the owner ends the proxy as soon as no request is open, and the
    owner's end, however that came about, ends it at once.
    """

    def __init__(self) -> None:
        self._master: master.Master | None = None
        self._open: dict[str, http.HTTPFlow] = {}
        self._make_way = False
        threading.Thread(target=self._follow, daemon=True).start()

    def running(self) -> None:
        self._master = ctx.master
        self._watching = asyncio.create_task(self._watch())
        logging.getLogger().addHandler(_LogLimit(logging.INFO))
        os.write(0, b"%d\n" % os.getpid())

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not flow.is_replay:
            self._open[flow.id] = flow

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_QUIET_S)
            if self._make_way and not self._open:  # nothing was open in all that time, so the last bytes have left
                ctx.master.shutdown()
            self._open = {key: flow for key, flow in self._open.items() if flow.live}

    def _follow(self) -> None:
        with contextlib.suppress(OSError):
            while os.read(0, 1024):
                logger.info("Headroom has changed, and starts again as soon as no request is open")
                self._make_way = True
        if self._master:
            with contextlib.suppress(RuntimeError):  # it has already stopped
                self._master.shutdown()
            time.sleep(_GRACE_S)
        os._exit(0)


class _LogLimit(logging.Handler):
    """Drops the older half of a full log."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            if (size := os.fstat(1).st_size) > LOG_BYTES:
                newer = os.pread(1, LOG_BYTES // 2, size - LOG_BYTES // 2)
                os.ftruncate(1, 0)
                os.write(1, newer.partition(b"\n")[2])
