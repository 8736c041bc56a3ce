"""The agent CLIs that we know by name, and the gateways that an agent may be pointed at."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit


@dataclass(frozen=True)
class Agent:
    package: str  # on npm
    resume: str
    host: str  # its usual provider
    folder: tuple[str, str]  # the variable that names the folder of its settings, and that folder's default
    settings: tuple[str, ...]  # files that can name a gateway, in that folder or in the project

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        return dict(environment)


AGENTS = {
    "claude": Agent(
        "@anthropic-ai/claude-code",
        "--continue",
        "api.anthropic.com",
        ("CLAUDE_CONFIG_DIR", "~/.claude"),
        ("{folder}/settings.json", ".claude/settings.json", ".claude/settings.local.json"),
    ),
    "codex": Agent(
        "@openai/codex", "resume --last", "api.openai.com", ("CODEX_HOME", "~/.codex"), ("{folder}/config.toml",)
    ),
    "gemini": Agent(
        "@google/gemini-cli",
        "--resume latest",
        "generativelanguage.googleapis.com",
        ("GEMINI_CLI_HOME", "~"),
        ("{folder}/.gemini/.env", ".gemini/.env"),
    ),
    "opencode": Agent(
        "opencode-ai",
        "--continue",
        "openrouter.ai",
        ("XDG_CONFIG_HOME", "~/.config"),
        ("{folder}/opencode/opencode.json", "{folder}/opencode/opencode.jsonc", "opencode.json", "opencode.jsonc"),
    ),
    "copilot": Agent("@github/copilot", "--continue", "api.githubcopilot.com", ("COPILOT_HOME", "~/.copilot"), ()),
}

_GATEWAY_VARIABLE = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE_GEMINI|GOOGLE_VERTEX|OPENROUTER|DEEPSEEK|COPILOT_PROVIDER|CODE_ASSIST)"
    r"_(\w+_)?(BASE_URL|API_BASE|ENDPOINT)"
)
_GATEWAY_SETTING = re.compile(r"""base_?url["']?\s*[:=]\s*["']?(https?://[^\s"']+)""", re.IGNORECASE)


def gateways_in_variables(environment: Mapping[str, str]) -> dict[str, SplitResult]:
    named = {name: value for name, value in environment.items() if _GATEWAY_VARIABLE.fullmatch(name)}
    return {name: url for name, value in named.items() if (url := _web_url(value))}


def gateways_in_settings(agent: Agent, environment: Mapping[str, str]) -> list[SplitResult]:
    variable, default = agent.folder
    found = []
    for name in agent.settings:
        with contextlib.suppress(OSError):
            path = Path(name.format(folder=environment.get(variable) or default)).expanduser()
            found += _GATEWAY_SETTING.findall(path.read_text(errors="replace"))
    return [url for text in found if (url := _web_url(text))]


def _web_url(text: str) -> SplitResult | None:
    with contextlib.suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    return None
