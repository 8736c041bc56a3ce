"""Which hosts are LLM APIs, and who pays there. Traffic to any other is never decrypted."""

import fnmatch
import functools
import ipaddress
import re
from collections.abc import Sequence

from headroom.config import host_in

_OPENAI = ("api.openai.com", "*.api.openai.com")
# These bill a cloud account, whatever a request's headers look like.
_CLOUDS = (
    "generativelanguage.googleapis.com",
    "aiplatform.googleapis.com",
    "*-aiplatform.googleapis.com",
    "aiplatform.*.rep.googleapis.com",
    "claude.googleapis.com",
    "claude.*.rep.googleapis.com",
    "*.openai.azure.com",
    "*.services.ai.azure.com",
    "*.cognitiveservices.azure.com",
    "bedrock-runtime.*.amazonaws.com",
    "bedrock-mantle.*.api.aws",
    "aws-external-anthropic.*.api.aws",
)
BUILT_IN = (
    "api.anthropic.com",
    *_OPENAI,
    *_CLOUDS,
    "chatgpt.com",
    "cloudcode-pa.googleapis.com",
    "api.githubcopilot.com",
    "api.*.githubcopilot.com",
    "copilot-api.*.ghe.com",
    "opencode.ai",
    "openrouter.ai",
    "api.deepseek.com",
)
# Where only a subscription is served: host, start of the path, vendor. These also fit hosts that a user may add.
_PLANS = (
    ("chatgpt.com", "", "ChatGPT"),
    ("*cloudcode-pa.*googleapis.com", "", "Google"),
    ("*.githubcopilot.com", "", "Copilot"),
    ("copilot-api.*", "", "Copilot"),
    ("opencode.ai", "/zen/go/", "OpenCode Go"),  # the rest of /zen is paid by the token
)


def _plain(host: str) -> str:
    return host.lower().rstrip(".")


def _fits(host: str, *patterns: str) -> bool:
    return any(fnmatch.fnmatchcase(_plain(host), pattern) for pattern in patterns)


@functools.lru_cache(maxsize=64)
def _plans_at(host: str) -> list[tuple[str, str]]:
    return [(start, vendor) for pattern, start, vendor in _PLANS if _fits(host, pattern)]


def plan_at(host: str, path: str) -> str:
    """The vendor, if this address serves only subscriptions."""
    return next((vendor for start, vendor in _plans_at(host) if path.startswith(start)), "")


def is_cloud(host: str) -> bool:
    return _fits(host, *_CLOUDS)


def is_openai(host: str) -> bool:
    return _fits(host, *_OPENAI)


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Hosts:
    def __init__(self, extra: Sequence[str]) -> None:
        self._pattern = re.compile("|".join(map(fnmatch.translate, (*BUILT_IN, *map(host_in, extra)))))

    def __contains__(self, host: str) -> bool:
        return bool(self._pattern.match(_plain(host)))
