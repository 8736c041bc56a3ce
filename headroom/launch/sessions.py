"""Which conversation a wrapped agent has just held."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from headroom.cache.journal import Record
from headroom.launch.agents import CLAUDE, CODEX, COPILOT, GEMINI, Agent

# A request for a title can have an id of its own, which the agent keeps no transcript for and cannot resume.
_TRANSCRIPTS = {CLAUDE: "projects/*/{id}.jsonl", CODEX: "sessions/*/*/*/rollout-*-{id}.jsonl*"}
_ID = re.compile(r"\w[\w-]*")
# {"sessionId":"3daa545f-66fc-405d-a187-d97e02122237",
_GEMINI_ID = re.compile(r'"sessionId":\s*"([\w-]+)"')


def held(agent: Agent, records: Sequence[Record], started: float, environment: Mapping[str, str]) -> list[str]:
    """The ids of the conversations that these requests belong to, the latest last."""
    folder = agent.path("{folder}", environment)
    if agent is GEMINI:  # its requests name none
        return _gemini_sessions(folder, started) if records else []
    named = [record.session for record in records if record.kind in ("main", "") and _ID.fullmatch(record.session)]
    found = list(dict.fromkeys(reversed(named)))[::-1]
    if pattern := _TRANSCRIPTS.get(agent):
        return [session for session in found if any(folder.glob(pattern.format(id=session)))]
    if agent is COPILOT and records and not found:  # it names none to a provider of your own
        logs = [log for log in folder.glob("session-state/*/events.jsonl") if log.stat().st_mtime >= started]
        return [logs[0].parent.name] if len(logs) == 1 else []
    return found


def _gemini_sessions(folder: Path, started: float) -> list[str]:
    found = []
    for marker in folder.glob(".gemini/tmp/*/.project_root"):
        if marker.read_text().strip() == str(Path.cwd()):
            chats = [chat for chat in marker.parent.glob("chats/session-*") if chat.stat().st_mtime >= started]
            for chat in sorted(chats, key=lambda chat: chat.stat().st_mtime):
                found += _GEMINI_ID.findall(chat.read_text(errors="replace"))[:1]
    return found
