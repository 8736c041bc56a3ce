"""Where a conversation stands with Headroom, as the records of its replies tell."""

import enum
from collections.abc import Callable
from typing import NamedTuple

from headroom.ccr.reading import Reading
from headroom.ccr.replies import Reply

_EARLIER = "it has been left alone since an earlier request, when "


class State(enum.Enum):
    BEGUN = enum.auto()  # nothing is recorded, and nothing would be void: all of the history may be rewritten
    CONTINUED = enum.auto()  # the last reply was to a request that we rewrote: this one extends that one
    JOINED = enum.auto()  # the provider has seen the history as the client has it: only what is new is rewritten
    LEFT_ALONE = enum.auto()
    RESET = enum.auto()  # it may be ours, but the store cannot say how it was rewritten: it goes as the client has it


class Standing(NamedTuple):
    state: State
    reason: str = ""  # why it is not rewritten


def standing(
    reading: Reading, newest: Reply | None, chained: bool, barred: str, can_join: Callable[[], bool]
) -> Standing:
    """`barred` is why this caller's conversations may not be taken up, and `can_join` whether that can be no edit."""
    recorded = reading.recorded
    last = reading.last_turn
    knows_last_reply = newest is not None if last is None else last in recorded.replies
    if recorded.error and not knows_last_reply:
        return Standing(State.RESET, f"the store cannot be read, which resets the conversation ({recorded.error})")
    if newest and not newest.alone and not reading.went_on_without_us():
        return Standing(State.CONTINUED)
    if barred:
        return Standing(State.LEFT_ALONE, barred)
    if last is not None and can_join():
        return Standing(State.JOINED)
    reason = _why_not_begun(reading, newest, chained)
    return Standing(State.LEFT_ALONE if reason else State.BEGUN, reason)


def _why_not_begun(reading: Reading, newest: Reply | None, chained: bool) -> str:
    if newest and newest.alone:
        return _EARLIER + newest.alone.removeprefix(_EARLIER)
    if newest:
        return "it went on without Headroom, and to take it up again would be another edit"
    if chained:
        return "the provider holds a history that Headroom has no record of"
    if reading.signed:
        return "it holds signed reasoning that Headroom has no record of, and an edit would void that"
    return ""
