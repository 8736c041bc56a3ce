"""The Headroom contentview: what mitmweb shows for a request, a hidden round, a refresh and a streamed reply."""

import contextlib
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from mitmproxy import addonmanager, contentviews, ctx, http

from headroom import jsontext, providers
from headroom.cache.tables import StoreError
from headroom.ccr import contents
from headroom.ccr.comparison import Archive, Comparison
from headroom.config import ConfigError
from headroom.jsontext import Json
from headroom.mitm import bodies, flow_files, marks, options
from headroom.mitm.marks import FOLDS, RESULTS, RETRIEVALS, TEXTS, flow_list
from headroom.mitm.relay import PARENT
from headroom.mitm.warm import REFRESHES
from headroom.printable import one_line, printable
from headroom.providers.base import read_steps

_RULE = "=" * 72
_WIDTH = 160  # mitmweb breaks no line
_COLUMNS = ["tls", "icon", "path", "method", "status", "comment", "size", "time"]


class View:
    name = "headroom-view"

    def load(self, loader: addonmanager.Loader) -> None:
        contentviews.add(HeadroomContentview)

    def running(self) -> None:
        if "web_columns" in ctx.options and not ctx.options.has_changed("web_columns"):
            ctx.options.update(web_columns=_COLUMNS)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.is_replay and not flow.comment.startswith("#"):
            marks.label_own(flow)


class HeadroomContentview(contentviews.Contentview):
    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        flow = metadata.flow
        if not isinstance(flow, http.HTTPFlow):
            return -1
        if metadata.http_message is flow.request:
            suits = any(name in flow.metadata for name in (RESULTS, FOLDS, RETRIEVALS, PARENT, REFRESHES))
        else:
            has_more = metadata.content_type == "text/event-stream" or RETRIEVALS in flow.metadata
            suits = (has_more or REFRESHES in flow.metadata) and flow_files.wire_of(flow) is not None
        return 2 if suits else -1

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        flow = metadata.flow
        if not isinstance(flow, http.HTTPFlow):
            return "This is no request to a model."
        if metadata.http_message is not flow.request:
            lines = _reply(flow, data)
        elif PARENT in flow.metadata:
            lines = _hidden_round(flow)
        elif REFRESHES in flow.metadata:
            lines = _refresh(flow)
        else:
            lines = _request(flow)
        return "\n".join(_wrapped(lines))


def _wrapped(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield line[:_WIDTH]
        for start in range(_WIDTH, len(line), _WIDTH):  # each part has the sign of its line
            yield f"{line[0] if line[1] == ' ' else ' '} {line[start : start + _WIDTH]}"


def _prose(text: str) -> list[str]:
    return textwrap.wrap(one_line(text), len(_RULE))


def _stored(flow: http.HTTPFlow, name: str) -> Any:
    return jsontext.loads(flow.metadata.get(name, b"[]"))


def _address(flow_id: object) -> str:
    """What follows mitmweb's own address, to open a flow."""
    return f"/#/flows/{one_line(str(flow_id))}/request"


def _request(flow: http.HTTPFlow) -> Iterator[str]:
    yield from _prose(flow.comment or "Headroom shortened nothing in this request.")
    yield from _retrievals(flow)
    yield from _folds(flow)
    yield from _results(flow)


def _retrievals(flow: http.HTTPFlow) -> Iterator[str]:
    for each in _stored(flow, RETRIEVALS):
        yield from _call(each["name"], each["input"])
        if each["flow"]:
            yield f"Headroom answered in the hidden round {marks.tag(flow.id)}, at"
            yield f"  {_address(each['flow'])}"
        else:
            heading = "It stood beside a call of the client's, so the next request carries this answer"
            yield from _section(heading, each["answer"])


def _folds(flow: http.HTTPFlow) -> Iterator[str]:
    for fold in reversed(_stored(flow, FOLDS)):
        yield ""
        yield from _prose(f"For {'this' if fold['new'] else 'an earlier'} request, Headroom {fold['summary']}.")
        if fold["stubs"]:
            yield from _section("In their place the model has", "\n".join(map(str.strip, fold["stubs"])))


def _results(flow: http.HTTPFlow) -> Iterator[str]:
    rows = _stored(flow, RESULTS)[::-1]
    new = flow.metadata.get(TEXTS, {})
    texts = _texts(flow, {key: hash_ for key, hash_, *_ in rows})
    titled: dict[str, Comparison] = {}
    for number, (key, hash_, name, interceptor, before, after) in enumerate(rows, start=1):
        comparison = Comparison(name, interceptor, hash_, before, after, *texts.get(key, ()))
        titled[f"{number}. {comparison.title}{' (new)' if key in new else ''}"] = comparison
    if len(titled) > 1:
        yield from ("", "Shortened results, newest first:", *titled)
    for title, comparison in titled.items():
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
    parent = str(flow.metadata[PARENT])
    yield f"A hidden round of the request {one_line(marks.tag(parent))}, at"
    yield f"  {_address(parent)}"
    if endpoint := providers.endpoint_of(flow.request.path):
        wire = endpoint.wire
        body, _ = bodies.read_json(flow.request)
        for step in read_steps(wire, contents.newest_items(wire, wire.items(body))):
            for call in (part for part in step.parts if part.kind == "call"):
                yield from _call(call.name, call.input)
            for output in step.outputs:
                yield from _section("Headroom answered", output.text)


def _refresh(flow: http.HTTPFlow) -> Iterator[str]:
    repeated = str(flow.metadata[REFRESHES])
    yield f"A refresh of the request {one_line(marks.tag(repeated))}, at"
    yield f"  {_address(repeated)}"
    yield ""
    yield from _prose(
        "Headroom sent that request again with max_tokens 0, to keep the provider's cache warm through a pause. "
        "It costs one read of the cache. The setting keep_warm_minutes: 0 turns refreshes off."
    )


def _reply(flow: http.HTTPFlow, data: bytes) -> Iterator[str]:
    if (wire := flow_files.wire_of(flow)) and flow.response:
        reply = flow_files.reply_of(wire, flow.response)
        usage = reply.usage
        yield (
            f"Tokens: {usage.input:,} input, {usage.cache_read:,} read from the cache, "
            f"{usage.cache_write:,} written to it, {usage.output:,} output"
        )
        yield from _retrievals(flow)
        if text := "".join(part.text for part in reply.parts if part.kind == "text"):
            yield from _section("The model said", text)
        for call in (part for part in reply.parts if part.kind == "call"):
            yield from _call(call.name, call.input)
    yield from _section("As received", data.decode(errors="replace").replace("\r\n", "\n"))


def _call(name: str, arguments: Json) -> Iterator[str]:
    return _section(f"The model called {one_line(name)}", jsontext.dumps(arguments))


def _section(heading: str, text: str) -> Iterator[str]:
    yield from ("", heading)
    yield from (f"  {line}" for line in printable(text).split("\n"))
