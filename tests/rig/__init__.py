"""A rig for testing Headroom from outside: agent -> mitmdump -> stand-in provider, all on loopback.

    with Server(folder) as server, Proxy(server, folder, profile="balanced") as proxy, proxy.client() as client:
        server.provider.script(shell(), [Think(), "One moment.", Retrieve(query="pallet")], "One pallet is heavy.")
        agent = Agent(ANTHROPIC, Sdk(ANTHROPIC, client), stream=True)
        agent.ask("Run the jobs.")
        assert agent.answer(job_log()).text == "One moment.One pallet is heavy."
        assert server.provider.last.hashes and not server.provider.edits

`Provider` and `Agent` have no I/O, so they also work in one process: see `in_process` and `read_reply`.
`tests.rig.fixtures` has the same things as pytest fixtures.
`Agent(..., like=ClaudeCode())` talks as Claude Code does, and `pass_time` makes a pause of any length.
"""

from tests.rig.agent import Agent, Failed, in_process, read_reply
from tests.rig.claude_code import ClaudeCode
from tests.rig.clients import Http, Sdk
from tests.rig.formats import ANTHROPIC, CHAT, FORMATS, GEMINI, RESPONSES
from tests.rig.provider import Provider, Request
from tests.rig.proxy import Proxy, eventually, free_port, pass_time
from tests.rig.samples import RARE_LINE, job_log, screenshot, source_file
from tests.rig.script import MARKER, PATIENCE, PHASES, RETRIEVE, Break, Call, Pause, Reply, Retrieve, Think, shell
from tests.rig.server import Server
from tests.rig.store import Store

__all__ = [
    "ANTHROPIC",
    "CHAT",
    "FORMATS",
    "GEMINI",
    "MARKER",
    "PATIENCE",
    "PHASES",
    "RARE_LINE",
    "RESPONSES",
    "RETRIEVE",
    "Agent",
    "Break",
    "Call",
    "ClaudeCode",
    "Failed",
    "Http",
    "Pause",
    "Provider",
    "Proxy",
    "Reply",
    "Request",
    "Retrieve",
    "Sdk",
    "Server",
    "Store",
    "Think",
    "eventually",
    "free_port",
    "in_process",
    "job_log",
    "pass_time",
    "read_reply",
    "screenshot",
    "shell",
    "source_file",
]
