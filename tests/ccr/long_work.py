"""Conversations that are long enough to fold."""

from tests.rig import ANTHROPIC, Agent, Call, ClaudeCode, Provider, Think, shell, source_file

LONG_PAUSE = 2 * 3600
STUB = "<<seen earlier"


def agent_for(wire, send, stream=False, **like):
    return Agent(wire, send, stream, like=ClaudeCode(**like) if wire is ANTHROPIC else None)


def lenient_provider():
    """One with the real rules for an edit."""
    provider = Provider()
    provider.refuses.clear()
    return provider


def read(path):
    return Call("Read", {"file_path": path})


def work(agent, provider, old=None, recent=12):
    """One turn of the user: the `old` calls with their outputs, and then enough replies to make them old."""
    if old is None:
        old = [(read(f"/src/part_{number}.py"), source_file(300)) for number in range(4)]
    steps = [*old, *((shell(), f"check {number} is fine") for number in range(recent))]
    provider.script(*([Think(), call] for call, _ in steps), [Think(), "That is done."])
    agent.start()
    for _, output in steps:
        agent.answer(output)
    return [output for _, output in old]


def say(agent, provider, *replies):
    """Another turn of the user. Returns the first request that it led to."""
    first = len(provider.requests)
    provider.script(*replies or [[Think(), "Noted."]])
    agent.ask("And now?")
    return provider.requests[first]


def strip_thinking(messages):
    for message in messages:
        if isinstance(message["content"], list):
            message["content"] = [block for block in message["content"] if block["type"] != "thinking"]


def stubs(request):
    return [text for text in request.results if text.startswith(STUB)]


def extends(request, earlier):
    seen = earlier.entries + earlier.reply
    return request.entries[: len(seen)] == seen
