"""SmartCrusher: shorter views of JSON, JSON Lines, tables, YAML and XML."""

import logging
import re
from collections.abc import Callable

from headroom.text import envelopes, gutter
from headroom.transforms import cuts
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import marked, stored
from headroom.transforms.lines.fold import is_diff_or_document
from headroom.transforms.smart_crusher import json_reader, json_view, table_view, xml_view, yaml_view
from headroom.transforms.smart_crusher.selection import MAX_DEPTH, Selector

MAX_CHARS = 32_000_000
MAX_MARKUP_CHARS = 6_000_000  # YAML and XML make many objects, and freeing them stops every thread

_BOM = "\ufeff"
_SAMPLE_CHARS = 16_000
# Each format's name, how to tell it from a sample, and how to write its view
_FORMATS = (
    ("json", json_reader.looks_like_json, json_view.view),
    ("xml", xml_view.looks_like_xml, xml_view.view),
    ("yaml", yaml_view.looks_like_yaml, yaml_view.view),
    ("table", table_view.looks_like_table, table_view.view),
)
_RECORD_FILES = (".csv", ".tsv", ".psv", ".tab", ".jsonl", ".ndjson", ".log", ".out")
_DATA_OR_SETTINGS = (".json", ".geojson", ".har", ".sarif", ".xml", ".yaml", ".yml", ".txt", ".dat")
# In the last two parts of a path: app/tsconfig.json, k8s/all.yaml, app/.eslintrc.json
_SETTINGS = re.compile(
    r"conf|setting|manifest|schema|openapi|swagger|compose|workflow|playbook|polic|rules|locale|i18n|k8s|deploy"
    r"|(?:^|/)(?:\.\w[^/]*|package\.json|pom\.xml|values[^/]*)$"
)

logger = logging.getLogger(__name__)


class SmartCrusher(Compressor):
    name = "smart-crusher"
    priority = 40

    def takes_file(self, name: str, context: Context) -> bool:
        """Its name must allow that it is bulk data. Its content must still show that it is."""
        name = "/".join(name.lower().replace("\\", "/").split("/")[-2:])
        return name.endswith(_RECORD_FILES) or (name.endswith(_DATA_OR_SETTINGS) and not _SETTINGS.search(name))

    def compress(self, text: str, context: Context) -> View | None:
        if is_diff_or_document(text):
            return None
        view = _view(text, context)
        # A file proves to be bulk data only if most of it is records that can be left out.
        if view and context.action.files and not (view.omits and 2 * len(view.text) < len(text)):
            return None
        return view

    def crush(self, content: str, query: str = "") -> str:
        """A shorter view that ends in the marker of its stored original, or else `content` itself."""
        return self._smart_crush_content(content, query)[0]

    def _smart_crush_content(self, content: str, query: str = "") -> tuple[str, bool, str]:
        """The text to send, whether it differs from `content`, and the format that was found or "passthrough"."""
        from headroom.cache.compression_store import get_compression_store
        from headroom.cache.tables import StoreError

        view = cuts.apply(self, content, Context(request=query, is_small=cuts.is_small(content)))
        if view and len(marked(view.text, "0" * 16, view.omits)) < len(content):
            try:
                return stored(view.text, content, view.omits, get_compression_store().put), True, _format(content)[0]
            except StoreError as error:
                logger.warning("Data left whole, because its original could not be stored: %s", error)
        return content, False, "passthrough"


def _plain(text: str, context: Context) -> str:
    return (gutter.unnumbered(text, context.action.gutters) or text).removeprefix(_BOM)


def _format(text: str) -> tuple[str, Callable[[str, Selector], str | None] | None]:
    sample = text[:_SAMPLE_CHARS].removeprefix(_BOM)
    return next(((name, write) for name, looks_like, write in _FORMATS if looks_like(sample)), ("", None))


def _view(text: str, context: Context) -> View | None:
    plain = _plain(text, context)
    name, write = _format(plain)
    if not write:
        return None
    limit = MAX_MARKUP_CHARS if name in ("xml", "yaml") else MAX_CHARS
    if len(plain) > limit:
        logger.info("Data left whole: it has over %d characters", limit)
        return None
    try:
        before = Selector(context, may_sample=True)
        if context.earlier and context.may_omit:
            write(_plain(context.earlier, context), before)
        was_cut = context.may_omit and envelopes.cut_by_client(text)
        selector = Selector(context, cuts.is_large(text), before.records, was_cut)
        shown = write(plain, selector)
    except RecursionError:
        logger.info("Data left whole: it is nested over %d levels deep", MAX_DEPTH)
        return None
    except json_reader.DuplicateKeyError:
        logger.info("Data left whole: an object repeats a key")
        return None
    return View(shown, selector.omitted) if shown and len(shown) < len(plain) else None
