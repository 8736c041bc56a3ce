"""The agent CLIs that we know by name, where their settings are, and the gateways that an agent may be pointed at."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from headroom.launch import agent_files


@dataclass(frozen=True, kw_only=True)
class Agent:
    """A file's name may start with {folder}, the folder of the agent's settings. A relative one is in the project."""

    name: str
    title: str  # as the journal calls it
    package: str  # on npm
    host: str  # its usual provider
    folder: tuple[str, str]  # the variable that names that folder, and its default
    gateway_files: tuple[str, ...] = ()
    own_file: str = ""  # the user's file in which the agent finds variables
    own_file_suffices: bool = False  # it outranks the shell, and can name a CA as well as a proxy
    higher_files: tuple[str, ...] = ()  # they outrank the user's, the later the more
    proxy_variables: tuple[str, ...] = ("https_proxy", "HTTPS_PROXY")  # the first that is set counts
    ca_variables: tuple[str, ...] = ("NODE_EXTRA_CA_CERTS",)  # it trusts what any of them names

    def path(self, name: str, environment: Mapping[str, str]) -> Path:
        variable, default = self.folder
        return Path(name.format(folder=environment.get(variable) or default)).expanduser().absolute()

    def text(self, name: str, environment: Mapping[str, str]) -> str:
        """Empty if the file cannot be read."""
        with contextlib.suppress(OSError):
            return agent_files.read(self.path(name, environment))
        return ""

    def user_variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The variables that the agent works with, as far as the user has set them. A project may be a stranger's."""
        own = self.variables_in(self.own_file, environment) if self.own_file else {}
        if self.own_file_suffices:
            return {**environment, **own}
        return {**own, **environment}

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The variables that the agent works with in this folder."""
        found = self.user_variables(environment)
        for name in self.higher_files:
            found |= self.variables_in(name, environment)
        return found

    def proxy(self, environment: Mapping[str, str]) -> str:
        """The URL of the proxy that the agent uses in this folder, if any."""
        variables = self.variables(environment)
        return next(filter(None, map(variables.get, self.proxy_variables)), "")

    def variables_in(self, name: str, environment: Mapping[str, str]) -> dict[str, str]:
        return agent_files.format_of(name).variables(self.text(name, environment))


CLAUDE = Agent(
    name="claude",
    title="Claude Code",
    package="@anthropic-ai/claude-code",
    host="api.anthropic.com",
    folder=("CLAUDE_CONFIG_DIR", "~/.claude"),
    gateway_files=("{folder}/settings.json", ".claude/settings.json", ".claude/settings.local.json"),
    own_file="{folder}/settings.json",
    own_file_suffices=True,
    higher_files=(
        ".claude/settings.json",
        ".claude/settings.local.json",
        "/etc/claude-code/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
    ),
    ca_variables=("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"),
)
CODEX = Agent(
    name="codex",
    title="Codex",
    package="@openai/codex",
    host="api.openai.com",
    folder=("CODEX_HOME", "~/.codex"),
    gateway_files=("{folder}/config.toml",),
    own_file="{folder}/.env",
    own_file_suffices=True,
    proxy_variables=("HTTPS_PROXY", "https_proxy"),
    ca_variables=("CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"),
)
GEMINI = Agent(
    name="gemini",
    title="Gemini CLI",
    package="@google/gemini-cli",
    host="generativelanguage.googleapis.com",
    folder=("GEMINI_CLI_HOME", "~"),
    gateway_files=("{folder}/.gemini/.env", ".gemini/.env"),
    own_file="{folder}/.gemini/.env",  # Node has chosen its roots before this is read, and a project's .env hides it
)
OPENCODE = Agent(
    name="opencode",
    title="opencode",
    package="opencode-ai",
    host="openrouter.ai",
    folder=("XDG_CONFIG_HOME", "~/.config"),
    gateway_files=(
        "{folder}/opencode/opencode.json",
        "{folder}/opencode/opencode.jsonc",
        "opencode.json",
        "opencode.jsonc",
    ),
)
COPILOT = Agent(
    name="copilot",
    title="Copilot",
    package="@github/copilot",
    host="api.githubcopilot.com",
    folder=("COPILOT_HOME", "~/.copilot"),
    own_file="{folder}/settings.json",  # it can name a proxy, but no CA
)
AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX, GEMINI, OPENCODE, COPILOT)}

# ANTHROPIC_BASE_URL, ANTHROPIC_VERTEX_BASE_URL, OPENAI_API_BASE, AZURE_OPENAI_ENDPOINT
_GATEWAY_VARIABLE = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE_GEMINI|GOOGLE_VERTEX|OPENROUTER|DEEPSEEK|COPILOT_PROVIDER|CODE_ASSIST)"
    r"_(\w+_)?(BASE_URL|API_BASE|ENDPOINT)"
)
# base_url = "https://llm.example.com/v1"   "baseURL": "http://localhost:11434/v1"
_GATEWAY_SETTING = re.compile(r"""base_?url["']?\s*[:=]\s*["']?(https?://[^\s"']+)""", re.IGNORECASE)


def gateways_in_variables(environment: Mapping[str, str]) -> dict[str, SplitResult]:
    named = {name: value for name, value in environment.items() if _GATEWAY_VARIABLE.fullmatch(name)}
    return {name: url for name, value in named.items() if (url := _web_url(value))}


def gateways_in_settings(agent: Agent, environment: Mapping[str, str]) -> list[SplitResult]:
    found = [text for name in agent.gateway_files for text in _GATEWAY_SETTING.findall(agent.text(name, environment))]
    return [url for text in found if (url := _web_url(text))]


def _web_url(text: str) -> SplitResult | None:
    with contextlib.suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    return None
