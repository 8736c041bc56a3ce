"""Headroom's certificate authority, and bundles that add it to the roots which the user already trusts."""

import configparser
import contextlib
import hashlib
import re
import ssl
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import certifi
import platformdirs

from headroom.cache.tables import make_private
from headroom.config import home

# What a program trusts when one of these is unset:
ADDING = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")  # its built-in roots, which it keeps when it is set
REPLACING = (  # its default roots, which it drops when it is set
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
)
OVERRIDING = (  # a file that one of the above names
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "NIX_SSL_CERT_FILE",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
)
VARIABLES = (*ADDING, *REPLACING, *OVERRIDING)

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_CERTIFICATE = re.compile(rb"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----")


def authority_folder(base: Path | None = None) -> Path:
    """It is mitmproxy's confdir, so the names of its files are mitmproxy's."""
    return (base or home()) / "ca"


def certificate_file(base: Path | None = None) -> Path:
    return authority_folder(base) / "mitmproxy-ca-cert.pem"


def key_file() -> Path:
    return authority_folder() / "mitmproxy-ca.pem"


def create_authority() -> None:
    """Make the CA unless there is one. Of several processes that do so at once, all end up with the same."""
    if key_file().exists():
        return
    from headroom.mitm import authority

    make_private(home())
    with tempfile.TemporaryDirectory(prefix="ca.", dir=home()) as draft:
        authority.create(Path(draft))
        for file in Path(draft).iterdir():
            file.chmod(0o600)
        with contextlib.suppress(OSError):  # the first to arrive wins
            Path(draft).rename(authority_folder())
    if not key_file().exists():
        raise OSError(f"{key_file()} is missing. Remove {authority_folder()}, and Headroom makes a new CA.")


def upstream_bundle(environment: Mapping[str, str]) -> Path:
    """The roots by which the proxy verifies providers: any that a client behind it might have used."""
    return _bundle(_known_roots(environment))


def named(environment: Mapping[str, str]) -> list[str]:
    """The certificate variables that are set."""
    return [name for name in VARIABLES if environment.get(name)]


def client_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables under which programs trust our CA, and all that they trusted before."""
    ours = certificate_file()
    unset = dict.fromkeys(ADDING, ours) | dict.fromkeys(REPLACING, _bundle([*_known_roots(environment), ours]))
    extended = {name: _bundle([environment[name], ours]) for name in named(environment)}
    return {name: str(path) for name, path in (unset | extended).items()}


def certificates(source: str | Path) -> list[bytes]:
    """Those in a PEM file, or in a folder of such files. A private key beside them is not taken."""
    path, found = Path(source), []
    with contextlib.suppress(OSError):
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            with contextlib.suppress(OSError):
                found += _CERTIFICATE.findall(file.read_bytes())
    return found


def _known_roots(environment: Mapping[str, str]) -> list[str]:
    system = ssl.get_default_verify_paths()
    files = [environment.get(name, "") for name in (*VARIABLES, "PIP_CERT")]
    folders = environment.get("SSL_CERT_DIR", system.openssl_capath).split(":")
    sources = [system.openssl_cafile, *_SYSTEM_BUNDLES, certifi.where(), *folders, *files, *_pip_roots(environment)]
    return [source for source in dict.fromkeys(sources) if source]


def _pip_roots(environment: Mapping[str, str]) -> list[str]:
    """REQUESTS_CA_BUNDLE overrides the `cert` in pip's settings."""
    folders = ["/etc", "/etc/xdg/pip", "~/.pip", "~/.config/pip", platformdirs.user_config_dir("pip")]
    folders += filter(None, [environment.get("VIRTUAL_ENV")])
    files = [Path(folder, "pip.conf").expanduser() for folder in folders]
    files.append(Path(environment.get("PIP_CONFIG_FILE", "")))
    settings = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, ValueError):
        settings.read(files)
    return [str(Path(cert).expanduser()) for section in settings.values() if (cert := section.get("cert"))]


def _bundle(sources: Iterable[str | Path]) -> Path:
    """One file with their certificates. It is named after its content, so it never changes under a reader."""
    found = dict.fromkeys(each for source in sources for each in certificates(source))
    path = home() / "bundles" / f"{hashlib.sha256(b''.join(found)).hexdigest()[:16]}.pem"
    if not path.exists():
        make_private(path.parent)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.writelines(each + b"\n" for each in found if _is_sound(each))
        Path(draft.name).replace(path)
    return path


def _is_sound(certificate: bytes) -> bool:
    """One damaged certificate would make OpenSSL refuse the whole bundle."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificate.decode("ascii"))
    except (ssl.SSLError, ValueError):
        return b"TRUSTED" in certificate  # `cadata` cannot read that form
    return True
