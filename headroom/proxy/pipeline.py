"""Decides the form in which one new tool result is forwarded."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from headroom import tokens
from headroom.cache.toin import Toin
from headroom.config import HeadroomConfig
from headroom.proxy import clients, envelopes, intent, limits, numbering, references, rows, shell, sources
from headroom.proxy.clients import Action
from headroom.proxy.envelopes import Envelope
from headroom.proxy.history import Decision, History, Shown, ToolResult
from headroom.proxy.interceptors.chain import Chain, Job, Rewrite
from headroom.proxy.interceptors.registry import guarded
from headroom.transforms.base import Context
from headroom.transforms.compression_summary import OWN_MARK, hash_of, is_marked, marked, numbering_legend

logger = logging.getLogger(__name__)

_SHORTEST_CUT = 1_200  # characters
_LEAST_SAVING = 8  # tokens, after the marker is paid for


@dataclass
class _Draft:
    """A view in the making: one text for each envelope."""

    bodies: list[str]
    rewrites: list[Rewrite] = field(default_factory=list)
    refers_to: list[str] = field(default_factory=list)

    @property
    def omits(self) -> bool:
        return any(rewrite.omits for rewrite in self.rewrites)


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
            self._refer_and_thin(draft, parts, action, history)
        return self._decide(result, parts, draft, _kind(result, action, parts), history)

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
            draft = _Draft([])
            for part in parts:
                done = self._chain.run(Job(part.body, action, context, tokens.estimate, disclosed, may_intercept))
                draft.bodies.append(done[-1].text if done else part.body)
                draft.rewrites += done
            return draft

        draft = attempt(context, may_hide)
        # What the user has asked for by name, an interceptor or outlines, is not second-guessed.
        if not draft.omits or any(not rewrite.built_in or rewrite.disclosed for rewrite in draft.rewrites):
            return draft
        before = sum(tokens.estimate(part.body) for part in parts)
        pays = before - sum(map(tokens.estimate, draft.bodies)) > self._toin.risk(kind, before, history.size)
        self._toin.saw(kind, cut=pays)
        return draft if pays else attempt(replace(context, may_omit=False), False)

    def _refer_and_thin(self, draft: _Draft, parts: list[Envelope], action: Action, history: History) -> None:
        refers = history.can_refer and history.can_retrieve and self._chain.enabled(references.NAME)
        thins = bool(action.gutters) and self._chain.enabled(numbering.NAME)
        for index, (part, body) in enumerate(zip(parts, draft.bodies, strict=True)):
            # Beside text that looks like our marks, the model could not tell which are ours.
            if not sources.SHINGLE_CHARS < len(body) <= sources.LONGEST_TEXT or OWN_MARK.search(part.body):
                continue
            table = rows.read(body, action.gutters)
            visible = sources.visible(history) if refers else []
            found = list(references.Finder(table, visible, action.path, part.escaped).find()) if visible else []
            lines: list[str] = []
            thinned, done = False, 0
            for stop, resume, mark in [*((r.start, r.end, [r.mark]) for r in found), (len(table.lines), 0, [])]:
                plain = table.lines[done:stop]
                shown = list(numbering.thinned(table, done, stop)) if thins else plain
                thinned |= len(shown) != len(plain)
                lines += shown + mark
                done = resume
            if thinned and not history.can_retrieve:
                lines.insert(0, numbering_legend())
            draft.bodies[index] = body = "\n".join(lines)
            draft.refers_to += [reference.key for reference in found]
            draft.rewrites += [Rewrite(references.NAME, body, False)] * bool(found)
            draft.rewrites += [Rewrite(numbering.NAME, body, False)] * thinned

    def _decide(
        self, result: ToolResult, parts: list[Envelope], draft: _Draft, kind: str, history: History
    ) -> Decision:
        if not draft.rewrites:
            return Decision()
        hash_ = hash_of(result.text) if history.can_retrieve else None
        if hash_:
            draft.bodies[0] = marked(draft.bodies[0], hash_, draft.omits)
        text = "".join(part.wrap(body) for part, body in zip(parts, draft.bodies, strict=True))
        before, after = tokens.estimate(result.text), tokens.estimate(text)
        if before - after < _LEAST_SAVING:
            return Decision()
        return Decision(
            text=text,
            hash=hash_,
            omits=draft.omits,
            refers_to=tuple(dict.fromkeys(draft.refers_to)),
            interceptors=tuple(dict.fromkeys(rewrite.name for rewrite in draft.rewrites)),
            disclosed=tuple(rewrite.disclosed for rewrite in draft.rewrites if rewrite.disclosed),
            kind=kind,
            tokens_before=before,
            tokens_after=after,
        )


def _kind(result: ToolResult, action: Action, parts: list[Envelope]) -> str:
    """The tool, its program or file type, and the shape of its output."""
    subject = PurePosixPath(action.path).suffix or shell.parse(action.command).program
    shape = "json" if parts[0].body[:100].lstrip().startswith(("{", "[")) else "text"
    return " ".join(filter(None, (result.call.name, subject[:40], shape)))
