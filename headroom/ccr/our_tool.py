"""Whether and how a request declares headroom_retrieve.

Any change of the tools forfeits the provider's cache, even the part that it shares between users, and voids earlier
reasoning. So the choice is made once, and it is the cheapest that the API allows.
"""

import enum
from collections.abc import Callable
from typing import NamedTuple

from headroom.ccr.replies import NO_TOOL_EVER, NO_TOOL_YET, Reply
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.jsontext import Json
from headroom.providers.base import Traits, Wire

_SMALLEST_SHARED = 1_024  # tokens; providers do not cache less


class Tool(enum.Enum):
    NONE = enum.auto()
    DECLARED = enum.auto()  # like any other tool
    DEFERRED = enum.auto()  # at no cost, and unseen by the model
    OFFERED = enum.auto()  # deferred, and since offered in the history


class Choice(enum.Enum):
    KEEP = enum.auto()  # the definition that the conversation has
    ABSENT = enum.auto()  # not in this request, whatever the conversation has
    NEVER = enum.auto()
    WAIT = enum.auto()  # for a cold moment at which it pays
    DEFER = enum.auto()
    DECLARE = enum.auto()


class Circumstances(NamedTuple):
    traits: Traits
    model: str
    takes_late_tools: bool
    may_try_late: Callable[[], bool]  # false after a refusal
    shared_tokens: Callable[[], int]


def choose(before: Reply, has_definition: bool, now: Circumstances) -> Choice:
    """`before` is how the request before this one was made."""
    if not now.traits.has_tools:
        return Choice.ABSENT
    if now.traits.no_splice or before.tool == NO_TOOL_EVER:
        return Choice.ABSENT if before.tool else Choice.NEVER
    if before.offered and not (now.takes_late_tools and (now.model == before.model or now.may_try_late())):
        return Choice.DECLARE  # the history has markers, so this model needs the tool too
    if has_definition and (before.offered or not before.deferred):
        return Choice.KEEP
    if now.takes_late_tools and now.may_try_late():
        return Choice.KEEP if has_definition else Choice.DEFER
    if before.deferred or before.tool == NO_TOOL_YET or now.shared_tokens() >= _SMALLEST_SHARED:
        return Choice.WAIT
    return Choice.DECLARE


def declare(wire: Wire, request: Json, definition: Json, deferred: bool) -> None:
    # Headroom's MCP server has a tool of the same purpose. To remove it is a change, which a deferred tool must avoid.
    twins = [] if deferred else [name for name in wire.tool_names(request) if name.endswith(TOOL_NAME)]
    wire.declare(request, definition)
    for name in twins:
        wire.undeclare(request, name)
