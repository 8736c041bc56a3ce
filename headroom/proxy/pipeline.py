"""Decides the form in which one new tool result is forwarded."""

import logging
from dataclasses import replace
from pathlib import PurePosixPath

from headroom import tokens
from headroom.cache.tables import Table
from headroom.config import HeadroomConfig
from headroom.proxy import intent, limits, loading, numbering, references, rows
from headroom.proxy.chain import Chain, Job
from headroom.proxy.draft import Draft
from headroom.proxy.history import Decision, History, Shown, ToolResult
from headroom.proxy.references import echo, known_hits, sources
from headroom.proxy.registry import guarded
from headroom.proxy.toin import Toin
from headroom.text import clients, envelopes, shell
from headroom.text.clients import Action, ToolCall
from headroom.text.envelopes import Envelope
from headroom.transforms.base import Context
from headroom.transforms.compression_summary import OWN_MARK, is_marked, numbering_legend
from headroom.transforms.lines.folders import Folders

logger = logging.getLogger(__name__)

_FOLDERS = Folders()
# After these a view is still a command's lines, not data.
_KEEP_LINES = frozenset(
    {"terminal", "logs", "search", "similar-hits", "listings", "bulk-files", references.NAME, numbering.NAME}
)


class Pipeline:
    def __init__(self, config: HeadroomConfig, learning: Table | None = None) -> None:
        self._registry = loading.load(config.interceptors)
        self._chain = Chain(config, self._registry)
        self._toin = Toin(learning)

    @property
    def interceptor_names(self) -> list[str]:
        """The user's interceptors that apply now."""
        return [each.name for each in self._registry]

    def excludes(self, tool_name: str) -> bool:
        return self._chain.excludes(tool_name)

    def shorten(self, result: ToolResult, history: History) -> Decision:
        """Never raises. The caller stores `result.text` under the decision's hash before it forwards the view."""
        return guarded("pipeline", self._shorten, result, history) or Decision()

    def retrieved(self, shown: Shown, query: str) -> None:
        if shown.decision.omits:
            original = envelopes.unwrap(shown.result.text).body
            self._toin.missed(shown.decision.kind, shown.key, original, query)

    def _shorten(self, result: ToolResult, history: History) -> Decision:
        call = result.call
        if self._chain.excludes(call.name):
            return Decision()
        if limit := limits.exceeded(result.text):
            logger.warning("A result of %s goes whole, because %s", call.name or "a tool", limit)
            return Decision()
        parts, action = envelopes.unwrap_each(result.text), clients.describe(call)
        if "<<ccr:" in parts[0].head or any(is_marked(part.body) for part in parts):
            return Decision()
        if intent.follows_failed_edit(call, action, history):
            return Decision()
        if earlier := intent.asked_again(result, action, history):
            self.retrieved(earlier, "")
            if earlier.decision.omits:
                return Decision()
            if action.reads and earlier.decision.refers_to:  # the references did not serve
                history = replace(history, can_refer=False)

        kind = _kind(call, action, parts[0].body)
        actions = clients.describe_each(call, len(parts))
        draft = self._compress(result, parts, actions, history, kind)
        if action.role != "instructions":
            self._refer_and_thin(draft, call, parts, actions, history, kind)
            self._shorten_folders(draft, call, actions)
        if draft.omits_timings and not draft.omits:
            self._toin.saw(kind, cut=True)
        return draft.decide(result.text, kind, with_marker=history.can_retrieve)

    def _compress(
        self, result: ToolResult, parts: list[Envelope], actions: list[Action], history: History, kind: str
    ) -> Draft:
        disclosed = {key for entry in history.entries if isinstance(entry, Shown) for key in entry.decision.disclosed}

        def attempt(may_hide: bool) -> Draft:
            draft = Draft()
            for part, action in zip(parts, actions, strict=True):
                job = Job(
                    call=result.call,
                    action=action,
                    body=part.body,
                    is_error=result.is_error or part.failed,
                    request=history.request,
                    count_tokens=tokens.estimate,
                    disclosed=disclosed,
                    keep_fields=lambda: self._toin.fields(kind),
                    may_hide=may_hide,
                )
                draft.add(part, self._chain.run(job))
            return draft

        draft = attempt(history.can_retrieve)
        if not draft.omits or draft.requested:
            return draft
        before, after = tokens.before_and_after(*("".join(part.body for part in each) for each in (parts, draft.parts)))
        pays = before - after > self._toin.risk(kind, before, history.size)
        self._toin.saw(kind, cut=pays)
        return draft if pays else attempt(may_hide=False)

    def _timings_may_go(self, body: str, action: Action, history: History, kind: str) -> bool:
        """Whether a run that repeats an earlier one may be referred to it although its steps took other times."""
        if not self._chain.may_hide or not action.command:
            return False
        script, size = shell.parse(action.command), len(body) // 4
        if script.may_show or script.searches or intent.cares_for_speed(action, history):
            return False
        return self._toin.risk(kind, size, history.size) < size

    def _shorten_folders(self, draft: Draft, call: ToolCall, actions: list[Action]) -> None:
        """This comes last, since a short form means something only under its own legend."""
        if not self._chain.enabled(_FOLDERS.name) or not _KEEP_LINES.issuperset(draft.names):
            return
        for index, (part, action) in enumerate(zip(draft.parts, actions, strict=True)):
            context = Context(tool_name=call.name, command=action.command, path=action.path or action.searched)
            if action.role in ("shell", "search") and (
                view := guarded(_FOLDERS.name, _FOLDERS.compress, part.body, context)
            ):
                draft.parts[index] = replace(part, body=view.text)
                draft.names.append(_FOLDERS.name)

    def _refer_and_thin(
        self,
        draft: Draft,
        call: ToolCall,
        originals: list[Envelope],
        actions: list[Action],
        history: History,
        kind: str,
    ) -> None:
        # A provider can clear old results on its side, so a reference needs retrieval behind it.
        refers = history.can_refer and history.can_retrieve and self._chain.enabled(references.NAME)
        thins = self._chain.enabled(numbering.NAME)
        if refers:
            first = draft.parts[0]
            head, keys = echo.referred(first.head, call, history)
            draft.parts[0] = replace(first, head=head)
            draft.refers_to += keys
            draft.names += [references.NAME] * (head != first.head)
        for index, (part, original, action) in enumerate(zip(draft.parts, originals, actions, strict=True)):
            # Beside text that looks like our marks, the model could not tell which are ours.
            if not sources.fits(part.body) or (sources.fits(original.body) and OWN_MARK.search(original.body)):
                continue
            table = rows.read(part.body, action.gutters)
            text = sources.Text(table, path=action.path, escaped=part.escaped)
            timings = refers and self._timings_may_go(part.body, action, history, kind)
            found = _references(text, action, sources.Visible(history, call), timings) if refers else []
            lines, thinned = _lay_out(table, found, thins and bool(action.gutters))
            if thinned and not history.can_retrieve:
                lines.insert(0, numbering_legend())
            draft.parts[index] = replace(part, body="\n".join(lines))
            draft.refer(index, found)
            draft.names += [references.NAME] * bool(found) + [numbering.NAME] * thinned


def _references(
    text: sources.Text, action: Action, visible: sources.Visible, timings: bool
) -> list[references.Reference]:
    hits = list(known_hits.find(text, visible)) if action.numbers_hits else []
    is_content = action.role in ("read", "search") or bool(action.path)
    leeway = references.Leeway(verdict=is_content, opening=is_content or action.role == "shell", timings=timings)
    return references.find(text, visible, leeway, hits)


def _lay_out(table: rows.Rows, found: list[references.Reference], thins: bool) -> tuple[list[str], bool]:
    """The lines of a view, and whether any numbers were thinned."""
    lines: list[str] = []
    thinned, done = False, 0
    for stop, resume, mark in [*((r.start, r.end, [r.mark]) for r in found), (len(table.lines), 0, [])]:
        shown = list(numbering.thinned(table, done, stop)) if thins else table.lines[done:stop]
        thinned |= len(shown) != stop - done
        lines += shown + mark
        done = resume
    return lines, thinned


def _kind(call: ToolCall, action: Action, body: str) -> str:
    """The tool, its program or file type, and the shape of its output."""
    subject = PurePosixPath(action.path).suffix or shell.parse(action.command).program
    shape = "json" if body[:100].lstrip().startswith(("{", "[")) else "text"
    return " ".join(filter(None, (call.name, subject[:40], shape)))
