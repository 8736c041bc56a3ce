"""Keys for stored things."""

import hashlib


def digest(*parts: str) -> str:
    """A key that reveals nothing of its parts."""
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]


def hash_of(original: str) -> str:
    """The name of an original, as its marker spells it."""
    return hashlib.sha256(original.encode(errors="surrogatepass")).hexdigest()[:16]
