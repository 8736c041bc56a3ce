"""The definition of headroom_retrieve."""

from headroom.jsontext import Json
from headroom.providers.base import Wire
from headroom.transforms.compression_summary import NOTATION

TOOL_NAME = "headroom_retrieve"


def definition(wire: Wire) -> Json:
    schema = {
        "type": "object",
        "properties": {
            "hash": {"type": "string"},
            "query": {"type": "string", "description": "Get only matching parts"},
            "lines": {"type": "string", "description": "A range: 10-50"},
        },
        "required": ["hash"],
    }
    return wire.tool(TOOL_NAME, NOTATION, schema)
