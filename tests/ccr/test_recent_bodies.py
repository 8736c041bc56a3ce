import json

from hypothesis import given
from hypothesis import strategies as st

from headroom import jsontext
from headroom.ccr.recent_bodies import RecentBodies
from headroom.providers import ANTHROPIC, GEMINI

PROMPT = "Be brief. " * 4000
items = st.sampled_from([{"a": 'größe 雪 ],"messages":['}, {"a": "\ud83d"}, {"n": [1.10, -0.0]}, {}, 1, 12, "x", [[]]])
edits = st.tuples(st.integers(0, 6), st.lists(items, max_size=8))
shapes = st.sampled_from(
    [
        (ANTHROPIC, lambda history: {"messages": history, "system": PROMPT}),
        (ANTHROPIC, lambda history: {"system": PROMPT, "metadata": {"messages": history}, "messages": history[1:]}),
        (GEMINI, lambda history: {"request": {"contents": history, "system": PROMPT}}),
    ]
)


@given(shapes, st.sampled_from([None, 2]), st.lists(edits, min_size=2, max_size=8))
def test_a_body_is_read_the_same_whatever_came_before(shape, indent, script):
    wire, request = shape
    bodies = RecentBodies()
    history = []
    for dropped, added in script:
        history = history[: max(0, len(history) - dropped)] + added
        body = json.dumps(request(history), indent=indent).encode()
        assert jsontext.encode(bodies.loads(body, wire)) == jsontext.encode(jsontext.loads(body))


def test_the_items_of_the_request_before_are_not_parsed_again():
    bodies = RecentBodies()
    history = [{"role": "user", "content": f"größe {number}"} for number in range(20)]

    def read(count):
        body = json.dumps({"system": PROMPT, "messages": history[:count]}, ensure_ascii=False).encode()
        return bodies.loads(body, ANTHROPIC)["messages"]

    first, second = read(10), read(12)
    assert second == history[:12]
    assert [old is new for old, new in zip(first, second, strict=False)] == [True] * 10
