"""Headroom's tools for any MCP client, over the same store as the proxy."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from headroom.ccr import answers
from headroom.ccr.library import Headroom
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.transforms.compression_summary import NOTATION


def create_server(headroom: Headroom, proxy_savings: Callable[[], Mapping[str, object]]) -> MCPServer:
    server = MCPServer("headroom", log_level="WARNING")
    counts = Counter(compressions=0, retrievals=0, tokens_before=0, tokens_after=0)
    counting = threading.Lock()
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    # With structured output, a client would be sent each text twice.
    @server.tool(structured_output=False, annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False))
    def headroom_compress(content: str, query: str = "") -> str:
        """Shorten a log, JSON or table, and store the original for headroom_retrieve. `query` says what matters.

        Text that cannot be shortened safely comes back as it is.
        """
        text, meta = headroom.compress_text(content, query=query)
        with counting:
            counts.update(compressions=1, tokens_before=meta["tokens_before"], tokens_after=meta["tokens_after"])
        return text

    @server.tool(TOOL_NAME, description=NOTATION, structured_output=False, annotations=reads)
    def headroom_retrieve(hash: str, query: str = "", lines: str = "") -> str:
        answer = answers.answer({"hash": hash, "query": query, "lines": lines}, headroom.engine.originals.get)
        if answer.is_error:
            raise ToolError(answer.text)
        with counting:
            counts.update(retrievals=1)
        return answer.text

    @server.tool(structured_output=False, annotations=reads)
    def headroom_stats() -> str:
        """What this server has shortened and retrieved since it started, and what the proxy has saved. As JSON."""
        with counting:
            own = {**counts, "tokens_saved": counts["tokens_before"] - counts["tokens_after"]}
        return json.dumps({**own, "proxy": proxy_savings()})

    return server
