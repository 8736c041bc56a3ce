"""What the model sees of one result, through the real chain."""

import re

from headroom import tokens
from headroom.config import HeadroomConfig
from headroom.proxy.chain import Chain, Job
from headroom.proxy.registry import interceptor_failure_counts
from headroom.text import clients
from headroom.transforms.base import Context
from headroom.transforms.compression_summary import MARK, OWN_MARK

GAP = re.compile(r"<<(\d+) (?:line|row)s? omitted[^<>]*>>")
NAMES = [f"{verb}_{noun}" for verb in ("open", "shut", "turn", "lift") for noun in ("kiln", "loom", "mill", "silo")]
NAMES += [f"{name}_twice" for name in NAMES]


def rewrites(text, call="./run", request="", earlier="", **settings):
    """`call` is a shell command, or a tool's name and input."""
    name, arguments = ("Bash", {"command": call}) if isinstance(call, str) else call
    call = clients.ToolCall("call", name, arguments)
    job = Job(
        call=call,
        action=clients.describe(call),
        body=text,
        is_error=False,
        request=request,
        earlier=earlier,
        count_tokens=tokens.estimate,
        disclosed=(),
    )
    failures = interceptor_failure_counts()
    done = Chain(HeadroomConfig(**settings), []).run(job)
    assert interceptor_failure_counts() == failures
    marks = {mark for rewrite in done for mark in MARK.findall(rewrite.text) if mark not in text}
    assert all(map(OWN_MARK.fullmatch, marks))
    return done


def seen(text, *args, **kwargs):
    done = rewrites(text, *args, **kwargs)
    return done[-1].text if done else text


def folded(lines, *args, **kwargs):
    """The view, once it is proved to be cut, and to hold whole lines, in order, with an exact count in each gap."""
    view = seen("\n".join(lines), *args, **kwargs)
    position = 0
    for line in view.split("\n"):
        if gap := GAP.fullmatch(line):
            position += int(gap[1])
        elif not line.startswith("<<"):
            assert line == lines[position]
            position += 1
    assert position == len(lines)
    assert GAP.search(view)
    return view


def context(command="", path="", **fields):
    """For one compressor on its own."""
    if path:
        return Context(action=clients.action_of("Read", {"file_path": path}), **fields)
    return Context(action=clients.action_of_command(command), **fields)
