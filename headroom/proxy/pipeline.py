"""Decides the form in which one new tool result is forwarded."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from headroom import tokens
from headroom.cache.toin import Toin
from headroom.config import HeadroomConfig
from headroom.proxy import clients, echo, envelopes, intent, limits, numbering, references, rows, shell, sources
from headroom.proxy.clients import Action
from headroom.proxy.envelopes import Envelope
from headroom.proxy.history import Decision, History, Shown, ToolCall, ToolResult
from headroom.proxy.interceptors.chain import Chain, Job, Rewrite
from headroom.proxy.interceptors.registry import guarded
from headroom.proxy.references import Reference
from headroom.proxy.rows import Rows
from headroom.transforms.base import Context
from headroom.transforms.compression_summary import OWN_MARK, hash_of, is_marked, marked, numbering_legend

logger = logging.getLogger(__name__)

_SHORTEST_CUT = 1_200  # characters
_LEAST_SAVING = 8  # tokens, after the marker is paid for


@dataclass
class _Draft:
    """A view in the making."""

    has_lookalikes: bool  # the original has text in the form of our marks
    parts: list[Envelope] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    disclosed: list[str] = field(default_factory=list)
    refers_to: list[str] = field(default_factory=list)
    omits: bool = False
    requested: bool = False  # by the user, who has added an interceptor or turned outlines on

    def add(self, part: Envelope, rewrites: list[Rewrite]) -> None:
        self.parts.append(replace(part, body=rewrites[-1].text) if rewrites else part)
        for rewrite in rewrites:
            self.names.append(rewrite.name)
            self.disclosed += filter(None, [rewrite.disclosed])
            self.omits |= rewrite.omits
            self.requested |= bool(rewrite.disclosed) or not rewrite.built_in


class Pipeline:
    def __init__(self, config: HeadroomConfig) -> None:
        self._config = config
        self._chain = Chain(config)
        self._toin = Toin()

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
        if intent.follows_failed_edit(action, history):
            return Decision()
        earlier = intent.asked_before(call, action, history)
        if earlier and earlier.decision.omits:
            self.retrieved(earlier, "")
        elif earlier and earlier.decision.refers_to and action.reads:  # the references did not serve
            history = replace(history, can_refer=False)

        draft = self._compress(result, parts, action, history, may_cut=not (earlier and earlier.decision.omits))
        if action.role != "instructions":
            self._refer_and_thin(draft, call, action, history)
        return _decide(result.text, draft, _kind(result, action, parts), history.can_retrieve)

    def _compress(
        self, result: ToolResult, parts: list[Envelope], action: Action, history: History, may_cut: bool
    ) -> _Draft:
        kind = _kind(result, action, parts)
        may_hide = may_cut and history.can_retrieve and self._config.profile != "lossless"
        size = sum(len(part.body) for part in parts)
        outlines = bool(action.path and self._chain.outlines)
        context = Context(
            tool_name=result.call.name,
            tool_input=result.call.input,
            command=action.command,
            path=action.path,
            request=history.request,
            is_error=result.is_error or any(part.failed for part in parts),
            keep_fields=self._toin.fields(kind) if size >= _SHORTEST_CUT else frozenset(),
            profile=self._config.profile,
            may_omit=may_hide and (size >= _SHORTEST_CUT or outlines),
        )
        disclosed = {key for entry in history.entries if isinstance(entry, Shown) for key in entry.decision.disclosed}

        def attempt(context: Context, may_intercept: bool) -> _Draft:
            draft = _Draft(has_lookalikes=size <= sources.LONGEST_TEXT and bool(OWN_MARK.search(result.text)))
            for part in parts:
                job = Job(part.body, action, context, tokens.estimate, disclosed, may_intercept)
                draft.add(part, self._chain.run(job))
            return draft

        draft = attempt(context, may_hide)
        if not draft.omits or draft.requested:
            return draft
        before, after = (sum(tokens.estimate(part.body) for part in each) for each in (parts, draft.parts))
        pays = before - after > self._toin.risk(kind, before, history.size)
        self._toin.saw(kind, cut=pays)
        return draft if pays else attempt(replace(context, may_omit=False), False)

    def _refer_and_thin(self, draft: _Draft, call: ToolCall, action: Action, history: History) -> None:
        refers = history.can_refer and history.can_retrieve and self._chain.enabled(references.NAME)
        thins = bool(action.gutters) and self._chain.enabled(numbering.NAME)
        for index, part in enumerate(draft.parts):
            # Beside text that looks like our marks, the model could not tell which are ours.
            if not sources.SHINGLE_CHARS < len(part.body) <= sources.LONGEST_TEXT or draft.has_lookalikes:
                continue
            table = rows.read(part.body, action.gutters)
            text = sources.Text(table, path=action.path, escaped=part.escaped)
            found = references.find(text, history, searched=":" in action.gutters) if refers else []
            lines, thinned = _lay_out(table, found, thins)
            if thinned and not history.can_retrieve:
                lines.insert(0, numbering_legend())
            draft.parts[index] = replace(part, body="\n".join(lines))
            draft.refers_to += [reference.key for reference in found if reference.key]
            draft.names += [references.NAME] * bool(found) + [numbering.NAME] * thinned
        if refers:
            first = draft.parts[0]
            head, keys = echo.referred(first.head, call, history)
            draft.parts[0] = replace(first, head=head)
            draft.refers_to += keys
            draft.names += [references.NAME] * (head != first.head)


def _lay_out(table: Rows, found: list[Reference], thins: bool) -> tuple[list[str], bool]:
    """The lines of a view, and whether any numbers were thinned."""
    lines: list[str] = []
    thinned, done = False, 0
    for stop, resume, mark in [*((r.start, r.end, [r.mark]) for r in found), (len(table.lines), 0, [])]:
        shown = list(numbering.thinned(table, done, stop)) if thins else table.lines[done:stop]
        thinned |= len(shown) != stop - done
        lines += shown + mark
        done = resume
    return lines, thinned


def _decide(original: str, draft: _Draft, kind: str, with_marker: bool) -> Decision:
    if not draft.names:
        return Decision()
    hash_ = hash_of(original) if with_marker else None
    first, *others = draft.parts
    text = first.wrap(marked(first.body, hash_, draft.omits) if hash_ else first.body)
    text += "".join(part.wrap(part.body) for part in others)
    before, after = tokens.estimate(original), tokens.estimate(text)
    if before - after < _LEAST_SAVING:
        return Decision()
    return Decision(
        text=text,
        hash=hash_,
        omits=draft.omits,
        refers_to=tuple(dict.fromkeys(draft.refers_to)),
        interceptors=tuple(dict.fromkeys(draft.names)),
        disclosed=tuple(draft.disclosed),
        kind=kind,
        tokens_before=before,
        tokens_after=after,
    )


def _kind(result: ToolResult, action: Action, parts: list[Envelope]) -> str:
    """The tool, its program or file type, and the shape of its output."""
    subject = PurePosixPath(action.path).suffix or shell.parse(action.command).program
    shape = "json" if parts[0].body[:100].lstrip().startswith(("{", "[")) else "text"
    return " ".join(filter(None, (result.call.name, subject[:40], shape)))
