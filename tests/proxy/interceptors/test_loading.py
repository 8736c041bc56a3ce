import pytest

from headroom.config import ConfigError
from headroom.proxy import loading
from headroom.proxy.interceptors.base import INTERCEPTORS
from tests.proxy.conversation import Conversation

CLASS = """
class Mine:
    name = "mine"
    def matches(self, tool_name, tool_input, tool_output): return True
    def transform(self, tool_name, tool_input, tool_output): return "short"
"""
MODULE = CLASS + "from headroom.proxy.interceptors.base import register\nregister(Mine())\n"


def test_file_applies_once_and_only_to_the_settings_that_name_it(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    for _ in range(2):
        conversation = Conversation(interceptors=[str(tmp_path / "mine.py")])
    assert conversation.run("make", "many words " * 50).decision.interceptors == ("mine",)
    assert conversation.pipeline.interceptor_names == ["mine"]
    assert Conversation().run("make", "many words " * 50).decision.text is None


def test_module_applies_only_to_the_settings_that_name_it(tmp_path, monkeypatch):
    (tmp_path / "my_named_interceptor.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    for settings, names in [(["my_named_interceptor"], ["mine"]), ([], []), (["my_named_interceptor"], ["mine"])]:
        assert Conversation(interceptors=settings).pipeline.interceptor_names == names


def test_entry_point_is_loaded(tmp_path, monkeypatch):
    (tmp_path / "my_installed_interceptor.py").write_text(CLASS)
    (info := tmp_path / "mine-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[headroom.interceptors]\nmine = my_installed_interceptor:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    loading._load_entry_points.cache_clear()
    Conversation()
    assert [each.name for each in INTERCEPTORS] == ["mine"]


@pytest.mark.parametrize("name", ["no_such_module", "no/such/file.py"])
def test_failure_to_load_names_the_culprit(name):
    with pytest.raises(ConfigError, match=name):
        Conversation(interceptors=[name])
