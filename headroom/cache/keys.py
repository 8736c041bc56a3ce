"""Keys for stored things."""

import hashlib


def digest(*parts: str) -> str:
    """A key that reveals nothing of its parts."""
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]
