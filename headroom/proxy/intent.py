"""Signs in the conversation that the model wants a result as it is."""

import re
from collections.abc import Iterator
from itertools import islice

from headroom.proxy import clients, envelopes
from headroom.proxy.clients import Action
from headroom.proxy.history import History, Shown, ToolCall
from headroom.proxy.sources import file_name

_RECENT = 30  # results
_EDIT_FAILURE = re.compile(r"(?i)(?<![\w/.-])(?:failed|error:|not found|could not|no match|no replacement|invalid)\b")
_COMMENT_FIELDS = ("description", "yield_time_ms", "max_output_tokens", "timeout")


def follows_failed_edit(action: Action, history: History) -> bool:
    """Whether this is the first read of a file since an edit to it failed."""
    files = set(map(file_name, action.reads))
    for shown in _recent(history):
        if not files:
            break
        earlier = clients.describe(shown.result.call)
        if files.intersection(map(file_name, earlier.edits)) and _failed(shown):
            return True
        files.difference_update(map(file_name, (*earlier.reads, *earlier.edits)))
    return False


def asked_before(call: ToolCall, action: Action, history: History) -> Shown | None:
    """The result of the same call, if no edit since then explains why the model asks again."""
    if not call.name or (action.role == "shell" and not action.command):  # polling brings new output each time
        return None
    asked = _question(call)
    since: list[Shown] = []
    for shown in _recent(history):
        if shown.result.call.name == call.name and _question(shown.result.call) == asked:
            return None if any(clients.describe(each.result.call).edits for each in since) else shown
        since.append(shown)
    return None


def _recent(history: History) -> Iterator[Shown]:
    return islice((entry for entry in reversed(history.entries) if isinstance(entry, Shown)), _RECENT)


def _question(call: ToolCall) -> dict[str, object]:
    return {name: value for name, value in call.input.items() if name not in _COMMENT_FIELDS}


def _failed(edit: Shown) -> bool:
    envelope = envelopes.unwrap(edit.result.text)
    if envelope.body.startswith("Success"):  # a patch applied, whatever the commands after it did
        return False
    return edit.result.is_error or envelope.failed or bool(_EDIT_FAILURE.search(envelope.body[:200]))
