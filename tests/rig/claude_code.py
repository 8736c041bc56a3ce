"""What makes an Agent's requests look like Claude Code's."""

import uuid
from dataclasses import dataclass, field

from tests.rig.formats.anthropic import LATE_TOOLS_BETA

_SHARED_PROMPT = "".join(f"Rule {number}: read part {number} before you change it.\n" for number in range(400))


@dataclass
class ClaudeCode:
    """Give one to an Agent for ANTHROPIC as `like`. Its fields can change between requests."""

    login: bool = False  # a subscription's token and an hour's cache, in place of a key and five minutes
    interactive: bool = True  # False is `claude -p`
    kind: str = "main"  # the request's class: also subagent, compaction, auxiliary
    late_tools: bool = True  # whether the beta for `tool_addition` is sent
    model: str = "claude-opus-5-6"
    session: str = field(default_factory=lambda: str(uuid.uuid4()))
    agent_id: str = ""  # a sub-agent's
    shared_prompt: str = _SHARED_PROMPT
    own_prompt: str = field(default_factory=lambda: f"The working directory is /home/dev/{uuid.uuid4().hex}.")

    @property
    def headers(self):
        betas = ["claude-code-20250219", "prompt-caching-scope-2026-01-05"]
        headers = {
            "user-agent": f"claude-cli/2.1.358 (external, {'cli' if self.interactive else 'sdk-cli'})",
            "x-claude-code-session-id": self.session,
            "x-claude-code-request-class": self.kind,
        }
        if self.agent_id:
            headers["x-claude-code-agent-id"] = self.agent_id
        if self.late_tools:
            betas.append(LATE_TOOLS_BETA)
        if self.login:
            betas.append("oauth-2025-04-20")
            headers["authorization"] = "Bearer sk-ant-oat01-fake"
        return headers | {"anthropic-beta": ",".join(betas)}

    def dress(self, body):
        """Add the model, the two parts of the prompt and a breakpoint on the last block, in place."""
        mark = {"type": "ephemeral"}
        if self.login:
            mark["ttl"] = "1h"
        body["model"] = self.model
        body.setdefault("thinking", {"type": "adaptive"})
        body["system"] = [
            {"type": "text", "text": self.shared_prompt, "cache_control": mark | {"scope": "global"}},
            {"type": "text", "text": self.own_prompt, "cache_control": dict(mark)},
        ]
        last = body["messages"][-1]
        if isinstance(last["content"], str):
            last["content"] = [{"type": "text", "text": last["content"]}]
        last["content"][-1]["cache_control"] = mark
