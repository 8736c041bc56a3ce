"""Keeps a client's own history within the model's window.

Clients compact when the usage that they are shown nears the window. Folds keep the usage low while the client's
history grows, and one that never compacted could not go on without Headroom.
"""

import re

from headroom.ccr.engine import Caller
from headroom.ccr.sizes import Sizes
from headroom.providers import prices

_USUAL_WINDOW = 200_000
_CLIENTS_WINDOW = 400_000  # whatever the model has, Claude Code works with this much and Codex with 272,000
_NEAR = 0.6
_LONG_CONTEXT_BETA = "context-1m"
# claude-opus-4-6, claude-sonnet-4-20250514: these have their long window only under that beta
_NEEDS_BETA = re.compile(r"claude-[a-z]+-4(?![-.][7-9]\b)")


def unreported(sizes: Sizes, model: str, caller: Caller, now: float) -> int:
    """What the client's history has beyond the provider's, once it is time for the client to know."""
    known = prices.of_model(model, caller.host, now)
    window = min(known.window, _CLIENTS_WINDOW) if known and known.window else _USUAL_WINDOW
    if _NEEDS_BETA.search(model) and _LONG_CONTEXT_BETA not in caller.betas:
        window = min(window, _USUAL_WINDOW)
    return max(0, sizes.spared) if sizes.prompt + sizes.spared >= _NEAR * window else 0
