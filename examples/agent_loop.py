"""An agent on Anthropic's SDK, with the library in place of the proxy.

ANTHROPIC_API_KEY=... python examples/agent_loop.py app.log "Why did the import fail?"
"""

import asyncio
import sys
from pathlib import Path

from anthropic import AsyncAnthropic

from headroom import compress
from headroom.ccr.response_handler import CCRResponseHandler
from headroom.ccr.tool_injection import CCRToolInjector

MODEL = "claude-opus-5-6"
TOOLS = [{"name": "show_log", "description": "Print the application's log.", "input_schema": {"type": "object"}}]


async def main(log, question):
    client = AsyncAnthropic()

    async def call_api(messages, tools):
        return await client.messages.create(model=MODEL, max_tokens=4096, messages=messages, tools=tools)

    history = [{"role": "user", "content": question}]  # holds the originals; only what is sent is shortened
    while True:
        messages, _ = compress(history, model=MODEL)
        messages, tools, _ = CCRToolInjector("anthropic").process_request(messages, TOOLS)
        reply = await call_api(messages, tools)
        resolved = await CCRResponseHandler().resolve(reply, messages, tools, call_api, "anthropic")
        history += resolved.turns  # the hidden rounds stay in the history, so the cache and the reasoning hold
        calls = [block for block in resolved.response.content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in resolved.response.content if block.type == "text")
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": log.read_text()} for call in calls]
        history += resolved.with_results([{"role": "user", "content": results}])


if __name__ == "__main__":
    print(asyncio.run(main(Path(sys.argv[1]), sys.argv[2])))
