"""A view in the making, and the decision that it becomes."""

from dataclasses import dataclass, field, replace

from headroom import tokens
from headroom.keys import hash_of
from headroom.proxy.chain import Rewrite
from headroom.proxy.history import Decision
from headroom.proxy.references import Reference
from headroom.text.envelopes import Envelope
from headroom.transforms.compression_summary import stored

_LEAST_SAVING = 8  # tokens, after the marker is paid for


@dataclass
class Draft:
    parts: list[Envelope] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    disclosed: list[str] = field(default_factory=list)
    refers_to: list[str] = field(default_factory=list)
    hops: int = 0
    spans: list[int] = field(default_factory=list)
    omits: bool = False
    omits_timings: bool = False  # its references say so, which makes a notice needless
    requested: bool = False  # by the user, who has added an interceptor or turned outlines on

    def add(self, part: Envelope, rewrites: list[Rewrite]) -> None:
        self.parts.append(replace(part, body=rewrites[-1].text) if rewrites else part)
        for rewrite in rewrites:
            self.names.append(rewrite.name)
            self.disclosed += filter(None, [rewrite.disclosed])
            self.omits |= rewrite.omits
            self.requested |= bool(rewrite.disclosed) or not rewrite.built_in

    def refer(self, output: int, found: list[Reference]) -> None:
        for reference in found:
            self.refers_to += reference.keys
            self.hops = max(self.hops, reference.hops)
            self.spans += (output, reference.start, reference.end)
            self.omits_timings |= reference.omits

    def decide(self, original: str, kind: str, with_marker: bool) -> Decision:
        """The result goes whole unless the view saves enough."""
        if not self.names:
            return Decision()
        hash_ = hash_of(original) if with_marker else None
        first, *others = self.parts
        rest = "".join(part.wrap(part.body) for part in others)
        text = first.wrap(stored(first.body, original, self.omits, lambda _: hash_) if hash_ else first.body) + rest
        before, after = tokens.before_and_after(original, text)
        if before - after < _LEAST_SAVING:
            return Decision()
        return Decision(
            text=text,
            hash=hash_,
            omits=self.omits or self.omits_timings,
            refers_to=tuple(dict.fromkeys(self.refers_to)),
            hops=self.hops,
            spans=tuple(self.spans),
            interceptors=tuple(dict.fromkeys(self.names)),
            disclosed=tuple(self.disclosed),
            kind=kind,
            tokens_before=before,
            tokens_after=after,
        )
