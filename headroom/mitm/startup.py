"""What the user reads when the proxy starts, and how the process is set up."""

import gc
import logging
import shlex
import sys
import threading
from pathlib import Path
from typing import Any

from mitmproxy import ctx, log

from headroom import tokens
from headroom.ccr.warm import limits
from headroom.config import HeadroomConfig
from headroom.mitm.callers import SUBSCRIPTIONS_SWITCH

logger = logging.getLogger(__name__)

_YOUNG_OBJECTS = 5_000  # between collections. With Python's 700, each request would set off several
_DEFAULTS = {
    "tcp_timeout": 3600,  # a model may think for longer than ten minutes
    "flow_detail": 0,  # mitmdump would print URLs, which can hold keys
}


def greet(config: HeadroomConfig) -> None:
    proxyserver: Any = ctx.master.addons.get("proxyserver")
    addresses = proxyserver.listen_addrs()
    if not addresses:
        return
    host = addresses[0][0] if addresses[0][0] not in ("0.0.0.0", "::") else "127.0.0.1"
    url = f"http://{f'[{host}]' if ':' in host else host}:{addresses[0][1]}"
    ca = shlex.quote(str(Path(ctx.options.confdir).expanduser().absolute() / "mitmproxy-ca-cert.pem"))
    ready = f"Headroom is ready, with the {config.profile} profile."
    if getattr(ctx.options, "started_as", "") in ("service", "wrap"):  # these set the variables themselves
        lines = [ready]
    else:
        lines = [
            f"{ready} In your agent's terminal:",
            f"  export HTTPS_PROXY={url}",
            f"  export NODE_EXTRA_CA_CERTS={ca}  # Claude Code, Gemini CLI, opencode, Copilot",
            f"  export CODEX_CA_CERTIFICATE={ca}  # Codex",
            f"An SDK can use {url} as its base URL instead.",
        ]
    if notice := limits.notice(config):
        lines.append(notice)
    if not config.subscriptions:
        lines.append(f"Subscription logins pass unchanged and save nothing; {SUBSCRIPTIONS_SWITCH}.")
    logger.info("\n".join(lines))


def tune() -> None:
    """Set mitmproxy and the process up for a proxy in front of models."""
    for name, value in _DEFAULTS.items():
        if name in ctx.options and not ctx.options.has_changed(name):
            ctx.options.update(**{name: value})
    for handler in logging.getLogger().handlers:
        if isinstance(handler, log.LegacyLogEvents):
            handler.addFilter(_has_legacy_reader)
    sys.setswitchinterval(0.001)  # the event loop waits this long for a worker, several times for each event
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.freeze()  # collections skip what has been imported
    threading.Thread(target=tokens.count, args=("",), daemon=True).start()  # loads the vocabulary


def _has_legacy_reader(_record: logging.LogRecord) -> bool:
    """mitmproxy offers each log line to every addon's deprecated `add_log`, which is slow even where none has one."""
    return any(hasattr(addon, "add_log") for addon in list(ctx.master.addons.lookup.values()))
