"""Holds conversations through the mitmdump of an earlier release, and keeps them with its home folder.

    git worktree add --detach ../release 86dc74f
    python -m tests.upgrade.record ../release tests/upgrade/86dc74f.tar.xz

Keys, prompts, replies and tool output are all made up by the rig.
"""

import dataclasses
import json
import sys
import tarfile
import tempfile
import time
import uuid
from pathlib import Path

from tests.rig import (
    ANTHROPIC,
    FORMATS,
    RESPONSES,
    Agent,
    Call,
    ClaudeCode,
    Http,
    Provider,
    Proxy,
    Retrieve,
    Server,
    Think,
    job_log,
    read_reply,
    shell,
    source_file,
)
from tests.rig.provider import read_entries

CLIENTS = {wire.name: wire for wire in FORMATS} | {"codex": RESPONSES, "claude-code": ANTHROPIC}
# How the last reply before the upgrade ends.
ENDINGS = ("call", "mixed-turn", "plain-text", "hidden-round-and-text")


def agent_for(client, http, key, like):
    """`like` has the fields of a ClaudeCode, for that client."""
    wire = CLIENTS[client]
    agent = Agent(wire, Http(wire, http, key=key), stream=True)
    if client == "claude-code":
        agent.like = ClaudeCode(**like)
    if client == "codex":
        agent.send.headers = {"originator": "codex_cli_rs", "user-agent": "codex_cli_rs/0.1"}
        agent.prepare = _move_tools_to_the_input
    return agent


def _move_tools_to_the_input(body):
    namespace = {"type": "namespace", "name": "functions", "description": "", "tools": body.pop("tools")}
    body["input"].insert(0, {"type": "additional_tools", "role": "developer", "tools": [namespace]})
    del body["instructions"]


def _numbered(code):
    return "".join(f"{number:6}\t{line}\n" for number, line in enumerate(code.splitlines(), 1))


def _converse(agent, provider, ending, code):
    """Returns the results that the client gave."""
    read = Call("Read", {"file_path": "/src/steps.py"})
    outputs = [_numbered(code), job_log(150, seed=1), _numbered(f"{code}LIMIT = 7\n"), job_log(150, seed=2)]
    provider.script([Think(), read], [Think(), shell()], [Think(), "Looking. ", Retrieve(query="pallet")])
    provider.script("One pallet is heavy.", [Think(), read], [Think(), Retrieve(), shell()])
    agent.start()
    agent.answer(outputs[0])
    agent.answer(outputs[1])
    agent.ask("Read the file again.")
    agent.answer(outputs[2])
    provider.script(
        *{
            "call": [[Think(), shell()]],
            "mixed-turn": [[Think(), Retrieve(query="pallet"), shell()]],
            "plain-text": ["Done."],
            "hidden-round-and-text": [Retrieve(query="pallet"), "Done."],
        }[ending]
    )
    agent.answer(outputs[3])
    return outputs


class _Recording(Provider):
    def answer(self, request):
        self.response = super().answer(request)
        return self.response


def _conversation(server, http, client, ending, code):
    provider = server.provider = _Recording()
    like = dataclasses.asdict(ClaudeCode())
    agent = agent_for(client, http, f"fake-key-{uuid.uuid4().hex}", like)
    outputs = _converse(agent, provider, ending, code)
    assert not provider.edits
    reply = agent.wire.turn(read_reply(agent.wire, True, 200, provider.response.content))
    assert read_entries(agent.wire, reply) == provider.last.reply
    return {
        "key": agent.send.key,
        "like": like,
        "outputs": outputs,
        "client sent": json.loads(agent.send.sent),
        "client got": agent.turn.whole,
        "history": agent.history,
        "provider got": provider.last.body,
        "provider said": reply,
    }


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def record(release, archive):
    code = source_file(60)
    with tempfile.TemporaryDirectory() as name, Server(folder := Path(name)) as server:
        proxy = Proxy(server, folder, scripts=[release / "headroom_addon.py"])
        proxy.launcher = ["env", f"PYTHONPATH={release}"]
        with proxy, proxy.client() as http:
            conversations = {
                f"{client} {ending}": _conversation(server, http, client, ending, code)
                for client in CLIENTS
                for ending in ENDINGS
            }
            proxy.process.terminate()
            proxy.wait()
        (folder / "record.json").write_text(json.dumps({"time": time.time(), "conversations": conversations}))
        with tarfile.open(archive, "w:xz") as tar:
            for path in ("record.json", "home/store-v1", "home/journal-v1"):
                tar.add(folder / path, path, filter=_anonymous)


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
