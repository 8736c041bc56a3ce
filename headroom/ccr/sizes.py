"""How many tokens the parts of a history are, in the provider's own counts.

Its usage gives the size of each request and reply. The growth from one request to the next tells how many characters
of a result make a token for this model, and what a reply counted beyond its text was reasoning.
"""

from headroom.ccr.replies import Reply
from headroom.providers.base import Step

MEDIA_TOKENS = 1_500  # about a screenshot, whatever its size in bytes
_USUAL_CHARS = 4_000  # with _USUAL_TOKENS, the rate to assume until usage tells better
_USUAL_TOKENS = 1_000
_TELLING_CHARS = 1_500  # a smaller step is mostly the provider's own framing
_CHARS_PER_TOKEN = (1.0, 6.0)  # outside these bounds, something else has changed between two requests
_ENCODED = ("data", "url", "image_url", "file_data")
_OPAQUE = ("signature", "encrypted_content", "thoughtSignature", "reasoning_opaque")


def chars_in(value: object, name: str = "") -> int:
    """The characters that a model reads. An image counts for what it costs, and not for its bytes."""
    if isinstance(value, str):
        if name in _ENCODED and " " not in value[:1_000]:
            return min(len(value), MEDIA_TOKENS * _USUAL_CHARS // _USUAL_TOKENS)
        return 0 if name in _OPAQUE else len(value)
    if isinstance(value, dict):
        return sum([chars_in(inner, field) for field, inner in value.items()])
    return sum([chars_in(inner) for inner in value]) if isinstance(value, list) else 0


class Sizes:
    """Running totals over a history as it is forwarded."""

    def __init__(self) -> None:
        self.spared_chars = 0  # in the client's history, but not in the provider's
        self.folded_chars = 0  # the part of that which folds took from the views
        self.spared_reasoning = 0  # tokens
        self.forgotten = 0  # the part of that which the provider would have stopped counting by itself
        self.reasoning: list[tuple[int, int]] = []  # the position and tokens of reasoning that is still paid for
        self.misses: list[tuple[int, float]] = []  # the position of a reply, and the share that was not in the cache
        self.chars_after: list[int] = []  # each step, since the history began
        self._total_chars = 0
        self._prefix_chars = 0
        self._prefix: int | None = None  # tokens, once usage has told
        self._known = 0  # tokens up to the end of the last reply that had usage
        self._chars_since = 0
        self._chars = _USUAL_CHARS
        self._tokens = _USUAL_TOKENS
        self._last: Reply | None = None

    def tokens(self, chars: int) -> int:
        return chars * self._tokens // self._chars

    @property
    def prompt(self) -> int:
        return self._known + self.tokens(self._chars_since)

    @property
    def spared(self) -> int:
        return self.tokens(self.spared_chars) + self.spared_reasoning

    @property
    def prefix(self) -> int:
        """The tools and the system text."""
        return self.tokens(self._prefix_chars) if self._prefix is None else self._prefix

    def of_prefix(self, chars: int) -> int:
        """The tokens in a part of the prefix."""
        return self.prefix * chars // self._prefix_chars if self._prefix_chars else self.tokens(chars)

    def add_prefix(self, chars: int) -> None:
        self._prefix_chars = chars
        self.add(chars)

    def add(self, chars: int) -> None:
        self._chars_since += chars
        self._total_chars += chars

    def end_step(self) -> None:
        self.chars_after.append(self._total_chars)

    def add_reply(self, position: int, step: Step, reply: Reply | None, keeps_reasoning: bool) -> None:
        chars = sum([len(part.text) + chars_in(part.arguments) for part in step.parts])
        self._total_chars += chars
        if reply is None or not reply.prompt:
            self._chars_since += chars
            self._last = None
            return
        if not self._known:
            self._prefix = reply.prompt * self._prefix_chars // max(1, self._chars_since)
        if self._last and self._last.folds == reply.folds:
            self._compare(position, self._last, reply)
        if any(part.kind == "reasoning" for part in step.parts):
            thought = max(0, reply.output - self.tokens(chars))
            if keeps_reasoning:
                self.reasoning.append((position, thought))
            else:
                self.spared_reasoning += thought
        self._known = reply.prompt + reply.output
        self._chars_since = 0
        self._last = reply

    def _compare(self, position: int, earlier: Reply, reply: Reply) -> None:
        if reply.read < earlier.prompt // 2:
            self.misses.append((position, 1 - reply.read / earlier.prompt))
        growth = reply.prompt - self._known
        if 2 * growth < -earlier.output:  # this model does not carry its reasoning past a turn
            self.reasoning = []
            self.forgotten = self.spared_reasoning
        fewest, most = _CHARS_PER_TOKEN
        telling = self._chars_since >= _TELLING_CHARS and not reply.rounds
        if telling and fewest * growth <= self._chars_since <= most * growth:
            self._chars += self._chars_since
            self._tokens += growth
