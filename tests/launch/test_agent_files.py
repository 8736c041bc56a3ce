import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.launch import agent_files, jsonc
from headroom.launch.agent_files import Dotenv, Json

OURS = {"HTTPS_PROXY": "http://127.0.0.1:8787", "SSL_CERT_FILE": "/home/zoë/my files/ca.pem"}
STATUS = {"statusLine": {"command": "headroom statusline"}}

SETTINGS = [
    "",
    "\n",
    "\ufeff",
    "{}",
    "{ }\n",
    "// nothing yet",
    "{\n  // nothing yet\n}\n",
    '{"model":"opus"}',
    '{"env":{}}',
    '{"env": null}',
    '{\n\t"env": { /* none */ },\n\t"model": "opus"\n}',
    '\ufeff{\r\n    "model": "opus",\r\n    "env": {\r\n        "A": "1"\r\n    }\r\n}\r\n',
    '{\n  "env": {\n    "A": "1", // why\n  },\n  "list": [1, {"env": 2},],\n}\n',
    '// mine\n{\n  "url": "https://a.test//b", /* "env": {} */\n  "last": "}" // the end\n}\n',
    '{"env": {"HTTPS_PROXY" : "http:\\/\\/ann:secret@proxy.test", "B": "\\"x\\\\"}}',
    '{"env": {"A": "1"}, "env": {"B": "2"}}',
    '{ "a": 1\n, "b": 2 // two\n  /* more */ }',
]


@pytest.mark.parametrize("before", SETTINGS)
def test_json_gains_our_members_and_returns_byte_for_byte(before):
    after, changes = Json().add(before, OURS, STATUS)
    theirs = jsonc.load(before)
    assert jsonc.load(after) == theirs | {"env": (theirs.get("env") or {}) | OURS} | STATUS
    assert jsonc.comments(after) == jsonc.comments(before)
    assert "\r\n" not in before or "\n" not in after.replace("\r\n", "")
    assert Json().undo(after, changes) == before


values = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*{},: \n'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('a"/,}'), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.text("ab/"), values), st.sampled_from([None, 0, 2, "\t"]))
def test_plain_json_stays_plain(settings, indent):
    before = json.dumps(settings, indent=indent)
    after, changes = Json().add(before, OURS, {})
    assert json.loads(after) == settings | {"env": OURS}
    assert Json().undo(after, changes) == before


def test_what_the_user_did_in_between_stays():
    after, changes = Json().add('{"env": {"HTTPS_PROXY": "http://proxy.test"}, "model": "opus"}', OURS, STATUS)
    edited = json.loads(after) | {"model": "haiku", "statusLine": {"command": "mine"}}
    edited["env"]["MINE"] = "1"
    undone = Json().undo(json.dumps(edited, indent=4, sort_keys=True), changes)
    expected = edited | {"env": {"HTTPS_PROXY": "http://proxy.test", "MINE": "1"}}
    assert undone == json.dumps(expected, indent=4, sort_keys=True)


@pytest.mark.parametrize("addition", ['"MINE": "1",', "// mine"])
def test_an_object_of_ours_stays_once_it_holds_something_of_the_users(addition):
    after, changes = Json().add("", OURS, {})
    undone = Json().undo(after.replace('"env": {', f'"env": {{ {addition}'), changes)
    assert addition.rstrip(",") in undone and set(json.dumps(jsonc.load(undone)).split('"')).isdisjoint(OURS)


@pytest.mark.parametrize("text", ['{"a": }', "[]", '{"env": ["A"]}', '{"a": 1} x', "{}".encode("utf-16").decode("l1")])
def test_what_is_not_settings_is_refused(text):
    with pytest.raises(ValueError, match=r"line 1|object"):
        Json().add(text, OURS, {})


@pytest.mark.parametrize(
    "before",
    ["", "\ufeff", "A=1", "\ufeff# mine\r\nA=1\r\n", "export HTTPS_PROXY='http://127.0.0.1:8787'\n\n", "\udcff\n"],
)
def test_dotenv_gains_our_lines_and_returns_byte_for_byte(before):
    after, changes = Dotenv().add(before, OURS, {})
    assert after.startswith(before) and Dotenv().variables(after) == Dotenv().variables(before) | OURS
    assert Dotenv().undo(after, changes) == before


def test_lines_that_the_user_added_to_a_dotenv_stay():
    after, changes = Dotenv().add("A=1", OURS | {"B": "it's \\"}, {})
    assert Dotenv().variables(after)["B"] == "it's \\"
    edited = after.replace("SSL_CERT_FILE", "MINE=2\nSSL_CERT_FILE") + "LAST=3\n"
    assert Dotenv().undo(edited.replace("\n", "\r\n"), changes) == "A=1\r\nMINE=2\r\nLAST=3\r\n"


def test_a_link_stays_a_link_and_its_target_keeps_its_mode(tmp_path):
    (target := tmp_path / "dotfiles.json").write_bytes(b"\xff")
    target.chmod(0o640)
    (link := tmp_path / "settings.json").symlink_to(target.name)
    agent_files.write(link, agent_files.read(link) + "\r\n")
    assert link.is_symlink() and target.read_bytes() == b"\xff\r\n" and target.stat().st_mode & 0o777 == 0o640
    assert sorted(tmp_path.iterdir()) == [target, link]
