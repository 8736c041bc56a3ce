"""The one question about subscription logins."""

import io
import os
from pathlib import Path

import click
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from headroom.cache.tables import make_private
from headroom.config import user_file

_VARIABLE = "HEADROOM_SUBSCRIPTIONS"
_EXPLANATION = """\
Headroom shortens requests made with an API key. It leaves those made with a subscription login
(Claude, ChatGPT, Google, Copilot) alone, because the vendor's terms may forbid changing them."""


def ask_once() -> dict[str, str]:
    """Returns variables for the proxy, which carry the answer even if it cannot be saved."""
    path = user_file()
    if os.environ.get(_VARIABLE) or not (os.isatty(0) and os.isatty(2)) or _is_answered(path):
        return {}
    click.echo(_EXPLANATION, err=True)
    answer = click.confirm("Shorten requests under a subscription login too?", default=False, err=True)
    try:
        remember(path, answer)
        click.echo(f"Saved as `subscriptions` in {path}.", err=True)
    except OSError as error:
        click.echo(f"That holds for this run only, since {path} cannot be written: {error.strerror}.", err=True)
    return {_VARIABLE: str(answer)}


def _is_answered(path: Path) -> bool:
    return path.exists() and "subscriptions" in (YAML().load(path) or {})


def remember(path: Path, answer: bool) -> None:
    before = path.read_bytes() if path.exists() else b""
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    gap = newline if before and not before.endswith(b"\n") else b""
    after = before + gap + (b"subscriptions: true" if answer else b"subscriptions: false") + newline
    try:
        YAML().load(io.BytesIO(after))["subscriptions"]
    except (YAMLError, LookupError, TypeError):  # one more line does not fit this file's style, or another wrap asked
        settings, output = YAML().load(io.BytesIO(before)) or {}, io.BytesIO()
        settings["subscriptions"] = answer
        YAML().dump(settings, output)
        after = output.getvalue()
    make_private(path.parent)
    path.touch(mode=0o600)
    with path.open("r+b") as file:  # in place: it may be a link into the user's dotfiles
        file.write(after)
        file.truncate()
