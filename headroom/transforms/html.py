"""A fetched web page as the text that a browser would show."""

import logging
import re
from html.parser import HTMLParser

from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.compression_summary import note

MAX_CHARS = 8_000_000

# <!DOCTYPE html> at the start of a line
_PAGE = re.compile(
    r"^\ufeff?\s{0,40}(?:<\?xml[^>]{0,100}>\s{0,9})?<(?:!doctype html|html[\s>]|head>|body[\s>])", re.I | re.M
)
# curl -s https://example.com
_FETCHER = re.compile(r"\b(?:curl|wget|https?|xh|Invoke-WebRequest|iwr|urlopen|fetch)\b")
# "Which CSS selector finds the table?"
_ABOUT_MARKUP = re.compile(r"\b(?:html|css|markup|selectors?|xpath|scrap\w+|meta tags?|attributes?|dom)\b", re.I)
# "Find the link to the map"
_ABOUT_LINKS = re.compile(r"\b(?:links?|urls?|href|download\w*)\b", re.I)
# https://example.com/links or index.html
_URL_OR_FILE = re.compile(r"\S{0,200}(?:://|\.html?\b)\S*")
_UNSEEN = frozenset({"script", "style", "svg", "template"})
# The tags that start a new line: div, h2, li
_BLOCK = re.compile(
    r"address|article|aside|blockquote|br|caption|d[dlt]|details|div|fieldset|fig\w+|footer|form|h[1-6r]|header|li|main"
    r"|nav|[ou]l|option|p|pre|section|summary|table|title|tr"
)
_OPENERS = {"li": "- ", "sup": "^", "del": "~~", "s": "~~"} | {f"h{n}": "#" * n + " " for n in range(1, 7)}
_INLINE_BOXES = frozenset({"a", "span", "button", "label", "time"})  # where two touch, style sets them apart
_ICONS = frozenset({"span", "i", "svg", "td"})
_SLICE = 100_000
_MAX_UNCLOSED_CHARS = 500_000

logger = logging.getLogger(__name__)


class _Text(HTMLParser):
    def __init__(self, all_links: bool) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._all_links = all_links
        self._pieces: list[str] = []
        self.unseen = self._link = self._label = ""
        self._preformatted = self._in_menu = 0
        self._after_inline = self._in_code = False

    def end_line(self) -> None:
        text = "".join(self._pieces)
        text = text.strip("\r\n") if self._preformatted else " ".join(text.split())
        if text.strip("#- "):
            self.lines.append(text)
            self._pieces = []
        elif text != "-":  # a list item's dash waits for the paragraph inside it
            self._pieces = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if not self.unseen and not self._in_menu and tag in _ICONS:
            self._label = next((text for name, text in attrs if text and name in ("aria-label", "title")), self._label)
        if self.unseen or tag in _UNSEEN:
            self.unseen = self.unseen or tag
            return
        if _BLOCK.fullmatch(tag):
            self.end_line()
        if tag == "li":
            self._pieces = []
        if self._after_inline and tag in _INLINE_BOXES and not self._preformatted and not self._in_code:
            self._pieces.append(" ")
        self._pieces.append(self._opener(tag, dict(attrs)))
        self._in_code = self._in_code or tag == "code"
        self._preformatted += tag == "pre"
        self._in_menu += tag in ("nav", "header", "footer")

    def _opener(self, tag: str, attributes: dict[str, str | None]) -> str:
        if tag == "a":
            link = attributes.get("href") or ""
            wanted = self._all_links or (link.startswith("http") and not self._in_menu)
            self._link = link if wanted and not link.startswith(("#", "javascript:", "data:")) else ""
        elif tag in ("td", "th"):
            return " | " if any(piece.strip() for piece in self._pieces) or tag == "td" else "| "
        elif tag == "img" and (alt := attributes.get("alt")):
            return f" [image: {alt}] "
        elif tag == "input" and attributes.get("type") != "hidden":
            words = [attributes.get(name) for name in ("type", "name", "value", "placeholder")]
            if "checked" in attributes:
                words.append("checked")
            return f" [input: {' '.join(filter(None, words))}] "
        return _OPENERS.get(tag, "")

    def handle_endtag(self, tag: str) -> None:
        if self._label and tag in _ICONS:  # it has no text, so its label says what it shows
            self._pieces.append(f" [{self._label}] ")
            self._label = ""
        if self.unseen:
            self.unseen = "" if tag == self.unseen else self.unseen
            return
        if _BLOCK.fullmatch(tag):
            self.end_line()
        elif tag == "a" and self._link:
            if self._link not in self._pieces[-1:]:
                self._pieces.append(f" ({self._link})")
            self._link = ""
        elif tag in ("del", "s"):
            self._pieces.append("~~")
        self._after_inline = tag in _INLINE_BOXES
        self._in_code = self._in_code and tag != "code"
        self._preformatted -= tag == "pre" and self._preformatted > 0
        self._in_menu -= tag in ("nav", "header", "footer") and self._in_menu > 0

    def handle_data(self, data: str) -> None:
        if not self.unseen:
            self._after_inline = False
            self._label = "" if data.strip() else self._label
            self._pieces.append(data)


class Html(Compressor):
    name = "html"
    priority = 80

    def compress(self, text: str, context: Context) -> View | None:
        page = context.may_omit and "<" in text and _PAGE.search(text, 0, 3_000)
        if not page or not _is_page_to_read(context):
            return None
        if len(text) > MAX_CHARS:
            logger.info("Page left whole: it has over %d characters", MAX_CHARS)
            return None
        parser = _Text(all_links=bool(_ABOUT_LINKS.search(context.request[:4_000])))
        for start in range(page.start(), len(text), _SLICE):
            parser.feed(text[start : start + _SLICE])
            if len(parser.rawdata) > _MAX_UNCLOSED_CHARS and not parser.unseen:
                logger.info("Page left whole: a tag or comment has over %d characters", _MAX_UNCLOSED_CHARS)
                return None
        # Not close(), which takes quadratic time on broken tags. What is still open, as after a cut, stays as it is.
        parser.end_line()
        parser.lines += [parser.rawdata] if parser.rawdata.strip() else []
        if sum(map(len, parser.lines)) < 200:
            return None  # scripts draw this page, so they are its content
        legend = note("the text of an HTML page; tags, scripts and styles omitted")
        return View("\n".join([text[: page.start()] + legend, *parser.lines]), omits=True)


def _is_page_to_read(context: Context) -> bool:
    """Fetched, and not for the sake of its markup."""
    command = context.action.command
    if command and not _FETCHER.search(command, 0, 4_000):
        return False
    words = (word for word in context.request[:4_000].split() if not _URL_OR_FILE.match(word))
    return not _ABOUT_MARKUP.search(" ".join(words))
