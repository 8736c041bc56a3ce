"""Decides the form in which one new tool result is forwarded."""

import logging
import posixpath
from collections.abc import Sequence
from dataclasses import replace

from headroom import tokens
from headroom.cache.tables import Table
from headroom.config import HeadroomConfig
from headroom.proxy import index, intent, limits, loading, numbering, references, wrapped
from headroom.proxy.chain import Chain, Job
from headroom.proxy.draft import Draft, decide
from headroom.proxy.history import Decision, History, Shown, ToolResult
from headroom.proxy.references import echo, passages, sources
from headroom.proxy.registry import guarded
from headroom.proxy.toin import Toin
from headroom.text import clients, envelopes
from headroom.text.clients import ToolCall
from headroom.text.envelopes import Envelope
from headroom.transforms.compression_summary import OWN_MARK, is_marked, numbering_legend

logger = logging.getLogger(__name__)

_SHORTEST_LAID_OUT = 120  # characters; below this, neither a reference nor thinned numbers pay for a marker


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
        is_tiny = len(result.text) < _SHORTEST_LAID_OUT and not self.interceptor_names
        if is_tiny or self._chain.excludes(call.name):
            return Decision()
        if limit := limits.exceeded(result.text):
            logger.warning("A result of %s goes whole, because %s", call.name or "a tool", limit)
            return Decision()
        parts = envelopes.unwrap_each(result.text)
        if _has_marker(parts) or intent.follows_failed_edit(call, history):
            return Decision()
        # A provider can clear old results on its side, so a reference needs retrieval behind it.
        may_refer = history.can_refer and history.can_retrieve and self._chain.enabled(references.NAME)
        earlier = intent.run_before(call, history)
        if earlier and intent.asks_again(result, earlier, history):
            self.retrieved(earlier, "")
            if earlier.decision.omits:
                return Decision()
            if clients.describe(call).reads and earlier.decision.refers_to:  # the references did not serve
                may_refer = False

        kind = _kind(call, parts[0].body)
        drafts = self._compress(parts, self._jobs(result, parts, earlier, history, kind), history, kind)
        if may_refer:
            _refer_to_command(drafts[0], history)
        for draft in drafts:
            if draft.job.action.role != "instructions":
                self._lay_out(draft, history, may_refer)
        return decide(drafts, result.text, kind, with_marker=history.can_retrieve)

    def _jobs(
        self, result: ToolResult, parts: Sequence[Envelope], earlier: Shown | None, history: History, kind: str
    ) -> list[Job]:
        bodies_before = [part.body for part in envelopes.unwrap_each(earlier.result.text)] if earlier else []
        if len(bodies_before) != len(parts):
            bodies_before = [""] * len(parts)
        actions = clients.describe_each(result.call, len(parts))
        return [
            Job(
                call=result.call,
                action=action,
                body=part.body,
                earlier=body_before,
                is_error=result.is_error or part.failed,
                request=history.request,
                count_tokens=tokens.estimate,
                disclosed=index.of(history).disclosed,
                keep_fields=lambda: self._toin.fields(kind),
                may_hide=history.can_retrieve,
            )
            for part, action, body_before in zip(parts, actions, bodies_before, strict=True)
        ]

    def _compress(self, parts: Sequence[Envelope], jobs: list[Job], history: History, kind: str) -> list[Draft]:
        """A cut that the user has not asked for must pay for the retrievals that it may cause."""
        drafts = [Draft(part, job, wrapped.run(self._chain, job)) for part, job in zip(parts, jobs, strict=True)]
        rewrites = [rewrite for draft in drafts for rewrite in draft.rewrites]
        if not any(rewrite.omits for rewrite in rewrites) or any(map(wrapped.is_requested, rewrites)):
            return drafts
        original = "".join(part.body for part in parts)
        before = tokens.rough(original)
        share_left = sum(len(draft.text) for draft in drafts) / len(original)
        pays = before * (1 - share_left) > self._toin.risk(kind, before, history.size)
        self._toin.saw(kind, cut=pays)
        if not pays:
            for draft in drafts:
                draft.rewrites = wrapped.run(self._chain, replace(draft.job, may_hide=False))
        return drafts

    def _lay_out(self, draft: Draft, history: History, may_refer: bool) -> None:
        """References, thinned numbers, and what the chain does after those."""
        job = draft.job
        if len(draft.text) < _SHORTEST_LAID_OUT or not sources.fits(draft.text):
            return
        if "<" in job.body and sources.fits(job.body) and OWN_MARK.search(job.body):
            return  # the model could not tell which marks are ours
        rows = numbering.read(draft.text, job.action.gutters)
        found: list[passages.Reference] = []
        if may_refer and not job.action.only_searches:
            finder = passages.Finder(rows, job.call, job.action, index.of(history), draft.envelope.escaped)
            found = finder.find(job.body)
        if found:
            draft.add(references.NAME, "\n".join(_lines(rows, found, thin=False)))
            draft.refers_to += [key for reference in found for key in reference.keys]
        if self._chain.enabled(numbering.NAME) and any(rows.numbers):
            lines = _lines(rows, found, thin=True)
            if not history.can_retrieve:
                lines.insert(0, numbering_legend())
            draft.add(numbering.NAME, "\n".join(lines))
        last = self._chain.finish(job, draft.text, draft.rewrites)
        if last and not wrapped.has_edges(draft.text):  # a legend would quote their text outside them
            draft.rewrites += last


def _has_marker(parts: Sequence[Envelope]) -> bool:
    """It is a view already, or its envelope quotes a marker, which would stand before ours."""
    return "<<ccr:" in parts[0].head or any(is_marked(part.body) for part in parts)


def _refer_to_command(draft: Draft, history: History) -> None:
    head, keys = echo.referred(draft.envelope.head, draft.job.call, history)
    if head != draft.envelope.head:
        draft.envelope = replace(draft.envelope, head=head)
        draft.refers_to += keys
        draft.add(references.NAME, draft.text)


def _lines(rows: numbering.Rows, found: list[passages.Reference], thin: bool) -> list[str]:
    def between(start: int, end: int) -> list[str]:
        return list(numbering.thinned(rows, start, end)) if thin else rows.lines[start:end]

    lines: list[str] = []
    done = 0
    for reference in found:
        lines += [*between(done, reference.start), reference.mark]
        done = reference.end
    return lines + between(done, len(rows.lines))


def _kind(call: ToolCall, body: str) -> str:
    """The tool, its program or file type, and the shape of its output."""
    action = clients.describe(call)
    subject = posixpath.splitext(action.path)[1] or action.program
    shape = "json" if body[:100].lstrip().startswith(("{", "[")) else "text"
    return " ".join(filter(None, (call.name, subject[:40], shape)))
