"""Which hosts are LLM APIs. Traffic to any other is never decrypted."""

import fnmatch
import ipaddress
import re
from collections.abc import Sequence

from headroom.config import host_in

BUILT_IN = (
    "api.anthropic.com",
    "api.openai.com",
    "*.api.openai.com",
    "chatgpt.com",
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "aiplatform.googleapis.com",
    "*-aiplatform.googleapis.com",
    "aiplatform.*.rep.googleapis.com",
    "*.openai.azure.com",
    "*.services.ai.azure.com",
    "*.cognitiveservices.azure.com",
    "bedrock-runtime.*.amazonaws.com",
    "bedrock-mantle.*.api.aws",
    "aws-external-anthropic.*.api.aws",
    "api.githubcopilot.com",
    "api.*.githubcopilot.com",
    "openrouter.ai",
    "api.deepseek.com",
)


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
        return bool(self._pattern.match(host.lower().rstrip(".")))
