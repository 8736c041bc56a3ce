import sys

from click.testing import CliRunner

from headroom.cli.download_model import command
from headroom.transforms import prose_model


def test_missing_extra_names_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = CliRunner().invoke(command)
    assert result.exit_code == 1
    assert "pip install '.[ml]'" in result.output


def test_name_comes_from_the_argument_then_the_setting_then_the_default(monkeypatch):
    asked = []
    monkeypatch.setattr(prose_model, "download", asked.append)
    assert f"prose_model: {prose_model.RECOMMENDED}" in CliRunner().invoke(command).output
    monkeypatch.setenv("HEADROOM_PROSE_MODEL", "my/setting")
    assert "To use it" not in CliRunner().invoke(command).output
    CliRunner().invoke(command, ["my/argument"])
    assert asked == [prose_model.RECOMMENDED, "my/setting", "my/argument"]
