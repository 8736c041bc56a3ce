"""The Headroom contentview: what mitmweb shows for a request, a hidden round and a streamed reply."""

import contextlib
from collections.abc import Iterator

from mitmproxy import addonmanager, contentviews, http

from headroom import jsontext, providers
from headroom.cache.tables import StoreError
from headroom.ccr import contents
from headroom.ccr.comparison import Archive, Comparison
from headroom.config import ConfigError
from headroom.jsontext import Json
from headroom.mitm import bodies, flow_files, options
from headroom.mitm.marks import RESULTS, TEXTS, flow_list
from headroom.mitm.relay import PARENT
from headroom.printable import one_line, printable
from headroom.providers.base import Part, read_steps

_RULE = "=" * 72


class View:
    name = "headroom-view"

    def load(self, loader: addonmanager.Loader) -> None:
        contentviews.add(HeadroomContentview)


class HeadroomContentview(contentviews.Contentview):
    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        flow = metadata.flow
        if not isinstance(flow, http.HTTPFlow):
            return -1
        if metadata.http_message is flow.request:
            return 2 if RESULTS in flow.metadata or PARENT in flow.metadata else -1
        return 2 if metadata.content_type == "text/event-stream" and flow_files.wire_of(flow) else -1

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        flow = metadata.flow
        if not isinstance(flow, http.HTTPFlow):
            return "This is no request to a model."
        if metadata.http_message is not flow.request:
            return "\n".join(_reply(flow, data))
        return "\n".join(_hidden_round(flow) if PARENT in flow.metadata else _results(flow))


def _results(flow: http.HTTPFlow) -> Iterator[str]:
    rows = jsontext.loads(flow.metadata.get(RESULTS, b"[]"))[::-1]
    yield one_line(flow.comment) or "Headroom shortened nothing in this request."
    new, texts = flow.metadata.get(TEXTS, {}), _texts(flow, {key: hash_ for key, hash_, *_ in rows})
    comparisons = [
        (key in new, Comparison(tool, interceptor, hash_, before, after, *texts.get(key, ())))
        for key, hash_, tool, interceptor, before, after in rows
    ]
    titles = [f"{n}. {each.title}{' (new)' * is_new}" for n, (is_new, each) in enumerate(comparisons, start=1)]
    if len(titles) > 1:
        yield from ("", "Shortened results, newest first:", *titles)
    for title, (_, comparison) in zip(titles, comparisons, strict=True):
        yield from ("", _RULE, title, _RULE, *comparison.lines())


def _texts(flow: http.HTTPFlow, hashes: dict[str, str]) -> Json:
    """From the flow in which each result was new, or else from the store."""
    listed = flow_list()
    flows = [flow, *(listed._store.values() if listed is not None else ())]  # iterating it would obey the filter
    kept = {key: texts for each in flows for key, texts in each.metadata.get(TEXTS, {}).items()}
    found = {key: jsontext.loads(kept[key]) for key in hashes if key in kept}
    if missing := hashes.keys() - found.keys():
        with contextlib.suppress(ConfigError, StoreError):  # the view then says that the text cannot be had
            archive = Archive(options.load(), flow.metadata.get("proxyauth", ("",))[0])
            for key in missing:
                found[key] = archive.original(hashes[key]), archive.sent(key)
    return found


def _hidden_round(flow: http.HTTPFlow) -> Iterator[str]:
    yield f"A hidden round of flow {one_line(str(flow.metadata[PARENT]))}"
    if endpoint := providers.endpoint_of(flow.request.path):
        wire = endpoint.wire
        for step in read_steps(wire, contents.newest_items(wire, wire.items(bodies.read_json(flow.request)[0]))):
            for call in (part for part in step.parts if part.kind == "call"):
                yield from _part(call)
            for output in step.outputs:
                yield from _section("Headroom answered", output.text)


def _reply(flow: http.HTTPFlow, data: bytes) -> Iterator[str]:
    if (wire := flow_files.wire_of(flow)) and flow.response:
        reply = flow_files.reply_of(wire, flow.response)
        usage = reply.usage
        yield (
            f"Tokens: {usage.input:,} input, {usage.cache_read:,} read from the cache, "
            f"{usage.cache_write:,} written to it, {usage.output:,} output"
        )
        if text := "".join(part.text for part in reply.parts if part.kind == "text"):
            yield from _section("The model said", text)
        for call in (part for part in reply.parts if part.kind == "call"):
            yield from _part(call)
    yield from _section("As received", data.decode(errors="replace").replace("\r\n", "\n"))


def _part(call: Part) -> Iterator[str]:
    return _section(f"The model called {one_line(call.name)}", jsontext.dumps(call.input))


def _section(heading: str, text: str) -> Iterator[str]:
    yield from ("", heading)
    yield from (f"  {line}" for line in printable(text).split("\n"))
