"""Transcripts as the three clients write them: a command prints a log, and two more replies follow."""

import json
import random
from datetime import UTC, datetime

from headroom import tokens
from tests.rig import job_log

WHEN = {"timestamp": "2026-12-20T10:00:00.000Z"}
START = datetime.fromisoformat(WHEN["timestamp"]).timestamp()
_WORDS = "load pallet weight manifest dock crane driver route cargo seal permit border fuel night shift"
LOG = job_log(seed=1)
_AFTER_LOG = 1_000 + tokens.count(LOG)
USAGES = [(0, 1_000), (1_000, tokens.count(LOG)), (_AFTER_LOG, 50)]  # read from the cache, and not


def claude(log=LOG, usages=USAGES):
    def reply(number, block):
        read, new = usages[number]
        usage = {"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": new}
        message = {"id": f"msg_{number}", "role": "assistant", "model": "claude-opus-5-5", "content": [block]}
        return {"type": "assistant", "message": message | {"usage": usage}}

    def user(content):
        return {"type": "user", "message": {"role": "user", "content": content}}

    text = {"type": "text", "text": "Fine."}
    rows = [
        {"type": "summary"},
        user("Run the jobs."),
        reply(0, text),
        reply(0, {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "./jobs"}}),
        user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": log}]),
        reply(1, text),
        user("Thanks."),
        reply(2, text),
    ]
    return [row | WHEN | {"uuid": str(n), "parentUuid": str(n - 1)} for n, row in enumerate(rows)]


def codex():
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    def usage(number):
        read, new = USAGES[number]
        counts = {"input_tokens": read + new, "cached_input_tokens": read}
        info = {"last_token_usage": counts, "total_token_usage": {"total_tokens": number}}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    def message(role):
        return item(type="message", role=role, content=[{"type": "input_text", "text": "Go on."}])

    call = item(type="function_call", call_id="call_1", name="exec_command", arguments='{"cmd": "./jobs"}')
    rows = [{"type": "turn_context", "payload": {"model": "gpt-5.5"}}, message("user"), call]
    rows += [item(type="function_call_output", call_id="call_1", output=LOG), usage(0), usage(0)]
    return [
        row | WHEN for row in [*rows, message("assistant"), usage(1), message("user"), message("assistant"), usage(2)]
    ]


def gemini():
    def reply(number, **more):
        counts = {"input": sum(USAGES[number]), "cached": USAGES[number][0]}
        return {
            "id": str(number),
            "type": "gemini",
            "content": "Fine.",
            "tokens": counts,
            "model": "gemini-3.1-pro-preview",
            **more,
        }

    call = {"id": "call_1", "name": "run_shell_command", "args": {"command": "./jobs"}}
    result = [{"functionResponse": {"id": "call_1", "name": call["name"], "response": {"output": LOG}}}]
    rows = [{"id": "ask", "type": "user", "content": "Run the jobs."}, reply(0), reply(0, toolCalls=[call])]
    rows += [reply(0, toolCalls=[call | {"result": result}]), {"id": "echo", "type": "user", "content": result}]
    return [row | WHEN for row in [*rows, {"$set": {}}, reply(1), reply(2)]]


def prose(seed, lines=60):
    """Text that no view shortens, so that only a fold can save anything of it."""
    pick = random.Random(seed)
    return "\n".join(" ".join(pick.choices(_WORDS.split(), k=16)) for _ in range(lines))


class Day:
    """Claude Code's transcript of a longer conversation, with the usage that the provider would report."""

    SHARED = 10_000
    THOUGHT = 200

    def __init__(self, lifetime=3600, model="claude-opus-5-6", **fields):
        self.rows = []
        self.now = START
        self._lifetime = lifetime
        self._model = model
        self._fields = {"sessionId": "session", "cwd": "/home/dev/shop", "entrypoint": "cli"} | fields
        self._prompt = 15_000
        self._cached = self.SHARED
        self._name = random.randbytes(8).hex()
        self._add("user", {"content": "Look at the docks."})

    def read_files(self, count):
        for number in range(count):
            self.call("Read", {"file_path": f"/home/dev/shop/{number}.md"}, prose(number))
        return self

    def call(self, name, arguments, result, seconds=5):
        id_ = f"toolu_a1{self._name}{len(self.rows)}x"
        self._reply({"type": "tool_use", "id": id_, "name": name, "input": arguments})
        self._wait(seconds)
        self._prompt += tokens.count(result)
        self._add("user", {"content": [{"type": "tool_result", "tool_use_id": id_, "content": result}]})
        return self

    def pause(self, seconds):
        self.finish()
        self._wait(seconds)
        self._add("user", {"content": "Go on."})
        return self

    def lose(self, count):
        """The client or the provider takes tokens out of the prompt, and no row says so."""
        self._prompt -= count
        return self

    def finish(self, text="Done."):
        self._reply({"type": "text", "text": text})
        return self.rows

    def _wait(self, seconds):
        self.now += seconds
        if seconds > self._lifetime:
            self._cached = self.SHARED

    def _reply(self, block):
        written = self._prompt - self._cached
        usage = {
            "input_tokens": 0,
            "cache_read_input_tokens": self._cached,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_1h_input_tokens": written if self._lifetime == 3600 else 0},
            "output_tokens": self.THOUGHT + tokens.count(json.dumps(block.get("input", ""))),
        }
        id_ = f"a1{self._name}{len(self.rows)}x"
        for each in ({"type": "thinking", "thinking": "", "signature": id_}, block):
            self._add("assistant", {"id": f"msg_{id_}", "model": self._model, "content": [each], "usage": usage})
        self._cached = self._prompt
        self._prompt += usage["output_tokens"]

    def _add(self, role, message):
        number = len(self.rows)
        place = {"uuid": str(number), "parentUuid": str(number - 1)}
        when = datetime.fromtimestamp(self.now, UTC).isoformat()
        self.rows.append({"type": role, "message": {"role": role} | message, "timestamp": when} | place | self._fields)
