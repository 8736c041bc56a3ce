"""SmartCrusher: shorter views of JSON, JSON Lines, tables, YAML and XML."""

import logging

from headroom.transforms import calls
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import marked
from headroom.transforms.smart_crusher import files, json_reader, json_view, table_view, xml_view, yaml_view
from headroom.transforms.smart_crusher.selection import MAX_DEPTH, MIN_ROWS, Selector

MAX_CHARS = 32_000_000
MAX_MARKUP_CHARS = 6_000_000  # YAML and XML make many objects, and freeing them stops every thread

_BOM = "\ufeff"
_SAMPLE_CHARS = 16_000
_MIN_FILE_ROWS = 60
_FORMATS = (
    ("json", json_reader.looks_like_json, json_view.view),
    ("xml", xml_view.looks_like_xml, xml_view.view),
    ("yaml", yaml_view.looks_like_yaml, yaml_view.view),
    ("table", table_view.looks_like_table, table_view.view),
)

logger = logging.getLogger(__name__)


class SmartCrusher(Compressor):
    name = "smart-crusher"

    def recognises(self, text: str) -> bool:
        sample = text[:_SAMPLE_CHARS].removeprefix(_BOM)
        return any(looks_like(sample) for _, looks_like, _ in _FORMATS)

    def compress(self, text: str, context: Context) -> View | None:
        return self._view(text, context)[0]

    def crush(self, content: str, query: str = "") -> str:
        """A shorter view that ends in the marker of its stored original, or else `content` itself."""
        return self._smart_crush_content(content, query)[0]

    def _smart_crush_content(self, content: str, query: str = "") -> tuple[str, bool, str]:
        """The text to send, whether it differs from `content`, and the format that was found or "passthrough"."""
        from headroom.cache.compression_store import get_compression_store
        from headroom.cache.tables import StoreError

        view, strategy = self._view(content, Context(request=query))
        if view and len(marked(view.text, "0" * 16, view.omits)) < len(content):
            try:
                return marked(view.text, get_compression_store().put(content), view.omits), True, strategy
            except StoreError as error:
                logger.warning("Data left whole, because its original could not be stored: %s", error)
        return content, False, "passthrough"

    def _view(self, text: str, context: Context) -> tuple[View | None, str]:
        read = calls.describe(context).files
        if not all(files.may_be_data(name, len(text)) for name in read):
            return None, ""
        text = text.removeprefix(_BOM)
        for strategy, looks_like, write in _FORMATS:
            if not looks_like(text[:_SAMPLE_CHARS]):
                continue
            if len(text) > (limit := MAX_MARKUP_CHARS if strategy in ("xml", "yaml") else MAX_CHARS):
                logger.info("Data left whole: it has over %d characters", limit)
                break
            selector = Selector(context, _MIN_FILE_ROWS if read else MIN_ROWS)
            try:
                shown = write(text, selector)
            except RecursionError:
                logger.info("Data left whole: it is nested over %d levels deep", MAX_DEPTH)
                break
            except json_reader.DuplicateKeyError:
                logger.info("Data left whole: an object repeats a key")
                break
            # A file proves to be bulk data only if most of it is records that can be left out.
            if shown and len(shown) < len(text) and (not read or (selector.omitted and 2 * len(shown) < len(text))):
                return View(shown, selector.omitted), strategy
        return None, ""
