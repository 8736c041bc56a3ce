"""A view in the making, and the decision that it becomes."""

from dataclasses import dataclass, field

from headroom import tokens
from headroom.keys import hash_of
from headroom.proxy.chain import Job, Rewrite
from headroom.proxy.history import Decision
from headroom.text.envelopes import Envelope
from headroom.transforms.compression_summary import stored

_LEAST_SAVING = 8  # tokens, after the marker is paid for


@dataclass
class Draft:
    """One output of a result. Most results have only one."""

    envelope: Envelope
    job: Job
    rewrites: list[Rewrite]  # each made from the one before
    refers_to: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.rewrites[-1].text if self.rewrites else self.envelope.body

    def add(self, name: str, text: str) -> None:
        """Take in a rewrite that hides nothing, and leaves every other line as it is."""
        self.rewrites.append(Rewrite(name, text, omits=False, keeps_lines=True))


def decide(drafts: list[Draft], original: str, kind: str, with_marker: bool) -> Decision:
    """The result goes whole unless the view saves enough."""
    rewrites = [rewrite for draft in drafts for rewrite in draft.rewrites]
    if not rewrites:
        return Decision()
    omits = any(rewrite.omits for rewrite in rewrites)
    bodies = [draft.text for draft in drafts]
    hash_ = hash_of(original)
    if with_marker:
        bodies[0] = stored(bodies[0], original, omits, keep=lambda _: hash_)  # the pipeline's caller stores it
    text = "".join(draft.envelope.wrap(body) for draft, body in zip(drafts, bodies, strict=True))
    before, after = tokens.before_and_after(original, text)
    if before - after < _LEAST_SAVING:
        return Decision()
    return Decision(
        text=text,
        hash=hash_ if with_marker else None,
        omits=omits,
        refers_to=tuple(dict.fromkeys(key for draft in drafts for key in draft.refers_to)),
        interceptors=tuple(dict.fromkeys(rewrite.name for rewrite in rewrites)),
        disclosed=tuple(rewrite.disclosed for rewrite in rewrites if rewrite.disclosed),
        kind=kind,
        tokens_before=before,
        tokens_after=after,
    )
