"""Runs mitmdump or mitmweb with Headroom in this process."""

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

from mitmproxy import ctx, master, options
from mitmproxy.tools import cmdline, main

from headroom.mitm.egress import Company, Egress

LOG_BYTES = 1_000_000
_GRACE_S = 3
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
    """Tells the owner when the proxy is ready, and ends it when the owner is gone, however that came about."""

    def __init__(self) -> None:
        self._master: master.Master | None = None
        threading.Thread(target=self._follow, daemon=True).start()

    def running(self) -> None:
        self._master = ctx.master
        logging.getLogger().addHandler(_LogLimit(logging.INFO))
        os.write(0, b"\n")

    def _follow(self) -> None:
        with contextlib.suppress(OSError):
            os.read(0, 1)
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
