"""Tells an agent's options from its prompt and subcommands, and writes the command that resumes a conversation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class _Syntax:
    """Each field holds words with spaces between them. An option that is not listed takes one value."""

    switches: str  # options without a value
    lists: str = ""  # options with any number of values
    selectors: str  # options whose value names a conversation
    once: str  # other options that belong to one start, and not to the conversation
    headless: str = ""  # subcommands that hold a conversation without a terminal
    reopening: str = ""  # subcommands that take a conversation's name
    others: str  # subcommands that hold none
    resume: str  # what goes before a conversation's id
    latest: str
    takes_folder: bool = False  # a bare word is the project, and not a prompt


_SYNTAX = {
    "claude": _Syntax(
        switches="-c --continue -p --print --bg --background --bare --brief --chrome --no-chrome --desktop --ide "
        "--verbose --safe-mode --restricted --tmux --fork-session --dangerously-skip-permissions "
        "--allow-dangerously-skip-permissions --allow-account-switch --ax-screen-reader --disable-slash-commands "
        "--exclude-dynamic-system-prompt-sections --forward-subagent-text --include-hook-events "
        "--include-partial-messages --no-session-persistence --replay-user-messages --strict-mcp-config",
        lists="--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --betas --file "
        "--mcp-config --tools",
        selectors="-r --resume --session-id",
        once="-c --continue --fork-session --from-pr --teleport --file -w --worktree --tmux",
        others="accept-program agents attach auth auto-mode daemon doctor gateway import install kill logs mcp plugin "
        "plugins purge respawn rm setup-token stop ultrareview update upgrade",
        resume="--resume",
        latest="--continue",
    ),
    "codex": _Syntax(
        switches="--last --all --include-non-interactive --strict-config --cloud --oss --approve-for-me --yolo "
        "--full-auto --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust --worktree --search "
        "--no-alt-screen --no-daemon --skip-git-repo-check --trust --ephemeral --ignore-user-config --ignore-rules "
        "--json",
        lists="-i --image",
        selectors="",
        once="--last --all --include-non-interactive -i --image --worktree",
        headless="exec e",
        reopening="resume fork",
        others="agents app-server archive completion debug delete doctor exec-server features help login logout mcp "
        "migrate-nfs-db migrate-rollouts plugin queue remote-control review sandbox unarchive update",
        resume="resume",
        latest="resume --last",
    ),
    "gemini": _Syntax(
        switches="-d --debug --skip-trust -s --sandbox -y --yolo --acp --screen-reader --raw-output "
        "--accept-raw-output-risk",
        lists="--policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions "
        "--include-directories",
        selectors="-r --resume --session-id",
        once="-p --prompt -i --prompt-interactive --session-file -w --worktree",
        others="extension extensions gemma hook hooks mcp models skill skills",
        resume="--resume",
        latest="--resume latest",
    ),
    "opencode": _Syntax(
        switches="-c --continue --fork --print-logs --pure --mdns --auto --mini --no-replay --thinking -i "
        "--interactive",
        lists="--cors -f --file",
        selectors="-s --session",
        once="-c --continue --fork --prompt --command -f --file --title",
        headless="run",
        others="acp agent attach auth completion db debug export github import mcp models plug plugin pr providers "
        "serve session stats uninstall upgrade web",
        resume="--session",
        latest="--continue",
        takes_folder=True,
    ),
    "copilot": _Syntax(
        switches="--continue",  # it takes no bare prompt, so a word after an option is that option's
        lists="--allow-tool --deny-tool --available-tools --excluded-tools --secret-env-vars --allow-url --deny-url",
        selectors="-r --resume --session-id",
        once="--continue -p --prompt -i --interactive --attachment -n --name",
        others="app completion config help init instruction login lsp mcp memories plugin sandbox sessions skill "
        "update version workflow",
        resume="--resume",
        latest="--continue",
    ),
}


class CommandLine:
    def __init__(self, agent: str, arguments: Sequence[str]) -> None:
        self._syntax = _SYNTAX[agent]
        self._parts: list[list[str]] = []  # an option with its values, or one bare word
        room: float = 0
        for word in arguments:
            if word == "--":
                break
            if word.startswith("-") and word != "-":
                self._parts.append([word])
                room = self._values_taken(word)
            elif room:
                self._parts[-1].append(word)
                room -= 1
            else:
                self._parts.append([word])
        self._words = [part[0] for part in self._parts if not _option(part)]

    def _values_taken(self, option: str) -> float:
        holds_its_value = "=" in option or (not option.startswith("--") and len(option) > 2)  # --model=x, -mx
        if holds_its_value or option in self._syntax.switches.split():
            return 0
        return math.inf if option in self._syntax.lists.split() else 1

    @property
    def subcommand(self) -> str:
        known = f"{self._syntax.headless} {self._syntax.reopening} {self._syntax.others}".split()
        return self._words[0] if self._words and self._words[0] in known else ""

    @property
    def converses(self) -> bool:
        return self.subcommand not in self._syntax.others.split() and not self.has("-h", "--help", "--version")

    def has(self, *options: str) -> bool:
        return any(_option(part) in options for part in self._parts)

    def resuming(self, session: str) -> list[str]:
        """The arguments that go on with that conversation. Without one: that which the user named, or the latest."""
        syntax = self._syntax
        dropped = f"{syntax.selectors} {syntax.once}".split()
        keeps_word = self.subcommand in syntax.headless.split() or (syntax.takes_folder and not self.subcommand)
        kept = []
        for part in self._parts:
            if _option(part) and _option(part) not in dropped:
                kept += part
            elif not _option(part) and keeps_word:
                kept += part
                keeps_word = False
        session = session or self._named_session()
        return [*kept, syntax.resume, session] if session else [*kept, *syntax.latest.split()]

    def _named_session(self) -> str:
        for part in self._parts:
            if _option(part) in self._syntax.selectors.split():
                return part[0].partition("=")[2] or "".join(part[1:])
        if self._syntax.resume in self._words[:-1] and not self.has("--last"):
            return self._words[self._words.index(self._syntax.resume) + 1]
        return ""


def _option(part: list[str]) -> str:
    """Its name, or nothing for a bare word."""
    return part[0].partition("=")[0] if part[0].startswith("-") and part[0] != "-" else ""
