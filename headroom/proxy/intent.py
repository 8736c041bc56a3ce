"""Signs in the conversation that the model wants a result as it is."""

import re
from collections.abc import Iterator
from itertools import islice

from headroom.proxy.history import History, Shown, ToolResult
from headroom.proxy.references.sources import file_name
from headroom.text import clients, envelopes
from headroom.text.clients import Action, ToolCall

_RECENT = 30  # results
_EDIT_FAILURE = re.compile(r"(?i)(?<![\w/.-])(?:failed|error:|not found|could not|no match|no replacement|invalid)\b")
# An edit that was never tried cannot have missed because of a view.
_NOT_TRIED = re.compile(r"(?i)has not been read|must read (?:the )?file|apply_patch: (?:command )?not found")
_SPEED = re.compile(
    r"(?i)bench|\bperf|profil|hyperfine|latenc|duration|\btim(?:e|es|ing|ings)\b|slow|fast|speed|quick|optimi[sz]"
)
_SAMPLE_CHARS = 20_000
_PIECES = re.compile(r"[^\n{]+")  # lines, or the records of JSON on one line
_COMMENT_FIELDS = ("description", "yield_time_ms", "max_output_tokens", "timeout")


def follows_failed_edit(call: ToolCall, action: Action, history: History) -> bool:
    """Whether this is the first read of a file since an edit to it failed."""
    files = set(map(file_name, action.reads))
    for shown in _recent(call, history):
        if not files:
            break
        earlier = clients.describe(shown.result.call)
        if files.intersection(map(file_name, earlier.edits)) and _failed(shown):
            return True
        if envelopes.unwrap(shown.result.text).body:  # a header in a block of its own tells nothing
            files.difference_update(map(file_name, (*earlier.reads, *earlier.edits)))
    return False


def asked_again(result: ToolResult, action: Action, history: History) -> Shown | None:
    """The last result of the same call, if no edit since and no new output explains why the model asks again."""
    call = result.call
    if not call.name or (action.role == "shell" and not action.command):  # polling a command that still runs
        return None
    asked = _question(call)
    since: list[Shown] = []
    for shown in _recent(call, history):
        if shown.result.call.name == call.name and _question(shown.result.call) == asked:
            edited = any(clients.describe(each.result.call).edits for each in since)
            return shown if not edited and _alike(shown.result.text, result.text) else None
        since.append(shown)
    return None


def cares_for_speed(action: Action, history: History) -> bool:
    return bool(_SPEED.search(action.command, 0, 2_000) or _SPEED.search(history.request, 0, 2_000))


def _recent(call: ToolCall, history: History) -> Iterator[Shown]:
    earlier = (each for each in reversed(history.entries) if isinstance(each, Shown) and each.result.call is not call)
    return islice(earlier, _RECENT)


def _alike(one: str, other: str) -> bool:
    old, new = (set(_PIECES.findall(envelopes.unwrap(text).body[:_SAMPLE_CHARS])) for text in (one, other))
    return 2 * len(old & new) >= len(new)


def _question(call: ToolCall) -> dict[str, object]:
    return {name: value for name, value in call.input.items() if name not in _COMMENT_FIELDS}


def _failed(edit: Shown) -> bool:
    envelope = envelopes.unwrap(edit.result.text)
    if envelope.body.startswith("Success"):  # a patch applied, whatever the commands after it did
        return False
    if _NOT_TRIED.search(envelope.body, 0, 200):
        return False
    return edit.result.is_error or envelope.failed or bool(_EDIT_FAILURE.search(envelope.body[:200]))
