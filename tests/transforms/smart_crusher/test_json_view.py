import json
import re

from hypothesis import given
from hypothesis import strategies as st

from headroom.transforms.base import Context
from headroom.transforms.smart_crusher import SmartCrusher

LOSSLESS = Context(may_omit=False)
STEP = re.compile(r'\.?([^\W\d][\w-]*)|\.?("(?:[^"\\]|\\.)*")|\[(\d+)\]')


class Reader:
    """Rebuilds JSON from a view, by what the view's own notes say."""

    def __init__(self, text):
        self.text, self.at = text, 0

    def take(self, expected):
        found = self.text.startswith(expected, self.at)
        self.at += len(expected) * found
        return found

    def value(self):
        for opener, closer in ("[]", "{}"):
            if self.take(opener):
                pairs = self.table(opener == "{") if self.take("\n<<") else self.members(opener == "{", closer)
                assert self.take(closer)
                return dict(pairs) if opener == "{" else [value for _, value in pairs]
        value, self.at = json.JSONDecoder().raw_decode(self.text, self.at)
        return value

    def key(self, keyed):
        key = self.value() if keyed else None
        assert not keyed or self.take(":")
        return key

    def members(self, keyed, closer):
        pairs = []
        while self.text[self.at] != closer:
            pairs.append((self.key(keyed), self.value()))
            self.take(",")
        return pairs

    def path(self):
        steps = []
        while step := STEP.match(self.text, self.at):
            steps.append(step[1] or json.loads(step[2] or step[3]))
            self.at = step.end()
        return steps

    def line(self, read):
        items = [read()]
        while self.take(","):
            items.append(read())
        assert self.take("\n")
        return items

    def table(self, keyed):
        count = int(self.text[self.at :].split()[0])
        self.at = self.text.index("\n", self.at) + 1
        shared = []
        if self.take("<<in every row>> "):
            shared = self.line(lambda: (self.path(), self.take("=") and self.value()))
        header = self.line(self.path)
        return [(self.key(keyed), self.row(header, shared)) for _ in range(count)]

    def row(self, header, shared):
        cells = self.line(lambda: ... if self.text[self.at] in ",\n" else self.value())
        return nest([*shared, *((path, cell) for path, cell in zip(header, cells, strict=True) if cell is not ...)])


def nest(leaves):
    if not leaves[0][0]:
        return leaves[0][1]
    members = {path[0]: nest([(p[1:], leaf) for p, leaf in leaves if p[0] == path[0]]) for path, _ in leaves}
    return members if isinstance(leaves[0][0][0], str) else [members[n] for n in range(len(members))]


keys = st.sampled_from(["a", "b", "a.b", "0", "", "x y", 'q"', "名"])
scalars = st.sampled_from([None, True, 1, "1", 1.5, "", ",", "\n", "<<in every row>>", "\ud83d"]) | st.text(max_size=4)
values = st.recursive(scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(keys, v, max_size=3), max_leaves=5)
records = st.lists(st.dictionaries(keys, values, max_size=4), min_size=1, max_size=5)


@given(records, values, st.booleans())
def test_content_can_be_rebuilt_from_a_view_that_omits_nothing(kinds, shared, as_map):
    rows = [{"n": n, "shared": shared, "one": [kind], **kind} for n, kind in enumerate((kinds * 40)[:40])]
    data = {"rows": {f"id {row['n']}": row for row in rows} if as_map else rows, "rest": kinds}
    view = SmartCrusher().compress(json.dumps(data, indent=2), LOSSLESS)
    assert not view.omits
    assert "40 JSON objects as a table" in view.text
    assert json.dumps(Reader(view.text).value(), sort_keys=True) == json.dumps(data, sort_keys=True)
    assert view.text.encode()


def test_numbers_keep_their_spelling():
    numbers = ["1.10", "1E5", "-0", "1e400", "9" * 5000, "0.123456789012345678901"]
    view = SmartCrusher().compress(f'{{"n": [ {" , ".join(numbers)} ]}}', LOSSLESS)
    assert view.text == f'{{"n":[{",".join(numbers)}]}}'


def test_range_tells_apart_ids_that_one_float_holds():
    rows = [{"id": 2**62 + (n * 7) % 200} for n in range(200)]
    assert f"{2**62} to {2**62 + 199}" in SmartCrusher().compress(json.dumps(rows), Context()).text


def test_text_between_values_stays_in_its_place(orders, writers):
    trace = 'Traceback (most recent call last):\n  File "shop.py", line 3\nKeyError: 7\n'
    text = writers["json lines"](orders[:150]) + trace + writers["json lines"](orders[150:])
    before, after = SmartCrusher().compress(text, Context()).text.split(trace)
    assert "\n70149," in before
    assert "\n70150," in after


def test_links_below_a_record_s_own_go_from_a_large_result_unless_asked_for():
    url = "https://api.example.com/repos/7"
    text = json.dumps({"url": url} | {f"{name}_url": f"{url}/{name}" for name in ("forks", "keys", "tags", "hooks")})
    assert json.loads(SmartCrusher().compress(text, Context()).text) == json.loads(text)
    text = text.replace("{", f'{{"readme": "{"A word. " * 4000}", ', 1)
    view = SmartCrusher().compress(text, Context(request="where are its hooks?"))
    assert view.text.endswith(f'"url":"{url}","hooks_url":"{url}/hooks",<<3 keys omitted: links below url>>}}')
    assert view.omits
    assert json.loads(SmartCrusher().compress(text, LOSSLESS).text) == json.loads(text)


def test_dump_of_settings_loses_no_entry():
    settings = {f"option_{n}": f"value of option {n}" for n in range(200)}
    assert json.loads(SmartCrusher().compress(json.dumps(settings, indent=2), Context()).text) == settings
