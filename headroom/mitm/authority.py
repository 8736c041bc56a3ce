"""Makes a certificate authority in the form that mitmproxy loads."""

from pathlib import Path

from mitmproxy import certs


def create(folder: Path) -> None:
    certs.CertStore.create_store(folder, "mitmproxy", 2048, "Headroom", "Headroom local CA")
