"""A conversation that goes straight through the pipeline, with no wire format and no ledger."""

from itertools import count

from headroom.cache.tables import local_table
from headroom.config import HeadroomConfig
from headroom.proxy.history import History, Shown, ToolResult
from headroom.proxy.pipeline import Pipeline
from headroom.text.clients import ToolCall

_NUMBERS = count()


class Conversation:
    def __init__(self, **settings):
        self.pipeline = Pipeline(HeadroomConfig(**settings), local_table("learning"))
        self.history = History()

    def call(self, name, arguments, text, is_error=False):
        call = ToolCall(f"call_{next(_NUMBERS)}", name, arguments)
        self.history.entries.append(call)
        result = ToolResult(call, text, is_error)
        decision = self.pipeline.shorten(result, self.history)
        shown = Shown(f"{call.key} {hash((text, decision.text))}", result, decision)
        self.history.entries.append(shown)
        return shown

    def run(self, command, text):
        return self.call("Bash", {"command": command}, text)

    def read(self, path, lines, first=1):
        arguments = {"file_path": path} | ({"offset": first} if first > 1 else {})
        return self.call("Read", arguments, numbered(lines, first))


def numbered(lines, first=1, form="{:6}\t"):
    return "\n".join(form.format(number) + line for number, line in enumerate(lines, first))


def source_code(count, seed="step"):
    """Lines that are all different."""
    return [f"\t{seed}_{n} = combine(left[{n}], right, weight={n * 7})" if n % 9 else "" for n in range(1, count + 1)]
