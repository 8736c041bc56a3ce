"""Reads and edits the files in which agents find variables. An edit can be undone in a file that has changed since."""

import contextlib
import io
import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import dotenv.parser

from headroom.cache.tables import make_private
from headroom.launch import jsonc
from headroom.launch.setup import Change

_BOM = "\ufeff"


def read(path: Path) -> str:
    """Empty if there is no such file. Bytes that are not UTF-8 survive `write`."""
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def write(path: Path, text: str) -> None:
    """All at once, since a running agent watches its settings. A link into the user's dotfiles stays a link."""
    target = path.resolve()
    make_private(target.parent)
    with tempfile.NamedTemporaryFile(dir=target.parent, delete_on_close=False) as draft:
        draft.write(text.encode(errors="surrogateescape"))
        draft.close()
        if target.exists():
            shutil.copymode(target, draft.name)
        Path(draft.name).replace(target)


class Json:
    """Claude Code's settings, with variables under `env`, and Copilot's."""

    def variables(self, text: str, strict: bool = True) -> dict[str, str]:
        """If `strict`, a file with comments has none, as Claude Code sees it."""
        with contextlib.suppress(ValueError, AttributeError):
            settings = json.loads(text.removeprefix(_BOM)) if strict else jsonc.load(text)
            found = {"HTTPS_PROXY": settings.get("proxyUrl"), **(settings.get("env") or {})}
            return {name: value for name, value in found.items() if isinstance(value, str)}
        return {}

    def add(self, text: str, variables: Mapping[str, str], others: Mapping[str, object]) -> tuple[str, list[Change]]:
        """`others` are members beside `env`. Raises ValueError."""
        settings = jsonc.load(text)
        if not isinstance(settings.get("env") or {}, dict):
            raise ValueError('its "env" is not an object')
        changes = []
        if not settings:
            changes.append(Change([], "{}", text))
            if not jsonc.source(text, []):
                text += "\n{}\n" if jsonc.comments(text) else "{}\n"
        wanted: dict[tuple[str, ...], object] = {} if settings.get("env") else {("env",): {}}
        wanted |= {("env", name): value for name, value in variables.items()}
        wanted |= {(name,): value for name, value in others.items()}
        for path, value in wanted.items():
            change = Change(list(path), json.dumps(value, ensure_ascii=False), jsonc.source(text, path))
            if change.ours != "{}" or not (change.before or "").startswith("{"):  # an empty object may hold comments
                text = jsonc.put(text, path, change.ours)
            changes.append(change)
        return text, changes

    def undo(self, text: str, changes: Sequence[Change]) -> str:
        """A value that is no longer ours stays. Raises ValueError."""
        jsonc.load(text)
        for change in reversed(changes):
            present = jsonc.source(text, change.path)
            if present is None or jsonc.parse(present) != json.loads(change.ours):
                continue
            emptied = present if change.path else text
            if change.ours == "{}" and jsonc.comments(emptied) != jsonc.comments(change.before or ""):
                continue
            if not change.path:
                text = change.before or ""
            elif change.before is None:
                text = jsonc.remove(text, change.path)
            else:
                text = jsonc.put(text, change.path, change.before)
        return text


class Dotenv:
    """Our lines go last, where they outrank the user's without touching them."""

    HEADING = "# Added by `headroom enable`. `headroom disable` takes these lines out again."

    def variables(self, text: str, strict: bool = True) -> dict[str, str]:
        bindings = dotenv.parser.parse_stream(io.StringIO(text.removeprefix(_BOM)))
        return {each.key: each.value for each in bindings if each.key and each.value is not None}

    def add(self, text: str, variables: Mapping[str, str], others: Mapping[str, object]) -> tuple[str, list[Change]]:
        if "\0" in text:
            raise ValueError("it is not UTF-8 text")
        newline = "\r\n" if "\r\n" in text else "\n"
        # Codex drops the variables that start with its own name.
        lines = {name: f"{name}={_quoted(value)}" for name, value in variables.items() if not name.startswith("CODEX_")}
        gap = newline if text.removeprefix(_BOM) and not text.endswith("\n") else ""
        changes = [Change([], self.HEADING, gap), *(Change([name], line, None) for name, line in lines.items())]
        return text + gap + "".join(change.ours + newline for change in changes), changes

    def undo(self, text: str, changes: Sequence[Change]) -> str:
        for change in reversed(changes):
            line = rf"(?<![^\n{_BOM}])[ \t]*{re.escape(change.ours)}[ \t]*(\r?\n|\Z)"
            if found := list(re.finditer(line, text)):
                head = text[: found[-1].start()]
                tail = text[found[-1].end() :]
                text = head + tail if tail else head.removesuffix(change.before or "")
        return text


def _quoted(value: str) -> str:
    if "'" not in value and "\\" not in value:
        return f"'{value}'"
    return '"' + re.sub(r'["$\\]', r"\\\g<0>", value) + '"'


def format_of(file: str | Path) -> Json | Dotenv:
    return Json() if Path(file).suffix == ".json" else Dotenv()
