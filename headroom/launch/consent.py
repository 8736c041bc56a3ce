"""The one question about subscription logins."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from headroom.cache.tables import make_private
from headroom.config import user_file, user_files
from headroom.launch.agents import CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE, Agent

_VARIABLE = "HEADROOM_SUBSCRIPTIONS"
_EXPLANATION = """\
Headroom shortens requests made with an API key. It leaves those made with a subscription login
(Claude, ChatGPT, Google, Copilot) alone, because the vendor's terms may forbid changing them."""


@dataclass(frozen=True)
class _Signs:
    """How to tell that an agent pays by an API key. Files come with a text that they would hold."""

    key_variables: str  # a pattern
    key_files: tuple[tuple[str, str], ...] = ()
    login_files: tuple[tuple[str, str], ...] = ()  # a login that the agent prefers to a key


_ANY_KEY = r"\w+_API_KEY"
_SIGNS = {
    CLAUDE: _Signs(
        r"ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)",
        (
            ("{folder}/settings.json", '"apiKeyHelper"'),
            ("{folder}/.claude.json", '"primaryApiKey"'),
            ("~/.claude.json", '"primaryApiKey"'),
        ),
    ),
    CODEX: _Signs(
        "(CODEX|OPENAI)_API_KEY",
        (("{folder}/auth.json", '"OPENAI_API_KEY"'), ("{folder}/config.toml", "env_key")),
        (("{folder}/auth.json", '"access_token"'),),
    ),
    GEMINI: _Signs(
        "(GEMINI|GOOGLE)_API_KEY|GOOGLE_GENAI_USE_VERTEXAI",
        (("{folder}/.gemini/settings.json", '"gemini-api-key"'), ("{folder}/.gemini/settings.json", '"vertex-ai"')),
        (("{folder}/.gemini/settings.json", '"oauth-personal"'),),
    ),
    OPENCODE: _Signs(
        _ANY_KEY,
        (("~/.local/share/opencode/auth.json", '"api"'),),
        (("~/.local/share/opencode/auth.json", '"oauth"'),),
    ),
    COPILOT: _Signs("COPILOT_PROVIDER_BASE_URL"),
}


def uses_key(agent: Agent | None) -> bool:
    if not agent:
        return _has_variable(_ANY_KEY, os.environ)
    signs = _SIGNS[agent]
    if any(text in agent.text(name, os.environ) for name, text in signs.login_files):
        return False
    in_a_file = any(text in agent.text(name, os.environ) for name, text in signs.key_files)
    return in_a_file or _has_variable(signs.key_variables, agent.variables(os.environ))


def _has_variable(pattern: str, variables: Mapping[str, str]) -> bool:
    return any(value and re.fullmatch(pattern, name) for name, value in variables.items())


def ask_once(agents: Sequence[Agent | None]) -> dict[str, str]:
    """Returns variables for the proxy, which carry the answer if it cannot be saved."""
    at_a_terminal = os.isatty(0) and os.isatty(2)
    if not at_a_terminal or _is_answered() or all(map(uses_key, agents)):
        return {}
    click.echo(_EXPLANATION, err=True)
    answer = click.confirm("Shorten requests under a subscription login too?", default=False, err=True)
    path = user_file()
    try:
        remember(path, answer)
    except OSError as error:
        click.echo(f"That holds for this run only, since {path} cannot be written: {error.strerror}.", err=True)
        return {_VARIABLE: str(answer)}
    click.echo(f"Saved as `subscriptions` in {path}.", err=True)
    return {}


def _is_answered() -> bool:
    return bool(os.environ.get(_VARIABLE)) or any("subscriptions" in (YAML().load(path) or {}) for path in user_files())


def remember(path: Path, answer: bool) -> None:
    before = path.read_bytes() if path.exists() else b""
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    gap = newline if before and not before.endswith(b"\n") else b""
    after = before + gap + (b"subscriptions: true" if answer else b"subscriptions: false") + newline
    try:
        YAML().load(io.BytesIO(after))["subscriptions"]
    except (YAMLError, LookupError, TypeError):  # one more line does not fit this file's style, or another wrap asked
        settings = YAML().load(io.BytesIO(before)) or {}
        output = io.BytesIO()
        settings["subscriptions"] = answer
        YAML().dump(settings, output)
        after = output.getvalue()
    make_private(path.parent)
    path.touch(mode=0o600)
    with path.open("r+b") as file:  # in place: it may be a link into the user's dotfiles
        file.write(after)
        file.truncate()
