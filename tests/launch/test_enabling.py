"""What `enable` would record and say. Nothing is started."""

import json

import pytest
from click.testing import CliRunner

from headroom.cli.main import main
from headroom.config import ConfigError
from headroom.launch import enabling, logins, managers, setup
from headroom.launch.agents import CLAUDE
from tests.rig import free_port

PROXY = "http://ann:sesame@proxy.test:3128"


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Makes a plan for Claude Code in a shell with these variables, and records it as `enable` would."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(managers, "available", managers.Manager)
    (tmp_path / ".claude").mkdir()
    (tmp_path / "project/.claude").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    port = free_port()

    def make(keep=None, **variables):
        made = enabling.Plan([CLAUDE], port, variables)
        if keep is not None:
            made.keep_logins(keep)
        made.setup.edits = {draft.agent.name: draft.edit for draft in made.drafts()}
        setup.save(made.setup)
        return made

    return make


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("HTTPS_PROXY", PROXY),
        ("http_proxy", "ann:se@sesame@proxy.test:3128"),
        ("ALL_PROXY", " socks5://sesame@proxy.test"),
        ("HEADROOM_STORE", "rediss://:sesame@store.test/0"),
        ("HEADROOM_STORE", "unix:///run/store.sock?db=1&password=sesame"),
        ("HEADROOM_ANTHROPIC_URL", "https://ann:sesame@llm.test/@team/v1"),
    ],
)
def test_a_password_from_the_shell_is_stored_only_after_a_yes(plan, name, url):
    plan(**{name: url})
    assert "sesame" not in setup.file().read_text()
    assert logins.completed(setup.load(), {name: url}).environment == {name: url}

    plan(keep=True, **{name: url})
    assert plan(**{name: url}).setup.environment == {name: url}  # the yes still holds
    plan(**{name: url.replace("sesame", "sesame2")})
    assert "sesame" not in setup.file().read_text()


def test_a_password_goes_to_no_other_server(plan):
    recorded = plan(HTTPS_PROXY=PROXY).setup
    assert logins.completed(recorded, {"HTTPS_PROXY": PROXY.replace("proxy.test", "other.test")}) == recorded


def test_a_password_is_still_needed_after_enabling_from_inside_an_agent(plan):
    recorded = plan(HTTPS_PROXY=PROXY).setup
    assert plan(**recorded.environment).setup.withheld == ["HTTPS_PROXY"]


def test_a_password_that_we_replace_in_a_file_is_kept_for_the_user_alone(plan, tmp_path):
    (tmp_path / ".claude/settings.json").write_text(json.dumps({"env": {"HTTPS_PROXY": PROXY}}))
    assert plan().setup.environment == {"HTTPS_PROXY": PROXY}
    assert not setup.file().stat().st_mode & 0o077


def test_a_shell_without_the_companys_proxy_is_noticed(plan):
    plan(HTTPS_PROXY=PROXY)
    assert plan().dropped() == ["HTTPS_PROXY"]


def test_a_second_settings_folder_is_not_passed_off_as_enabled(plan, tmp_path):
    plan()
    with pytest.raises(ConfigError, match=r"reads .*work/settings\.json"):
        plan(CLAUDE_CONFIG_DIR=str(tmp_path / "work"))


@pytest.mark.parametrize(
    ("names", "warning"), [(["https_proxy"], "goes around"), (CLAUDE.ca_variables, "CANNOT CONNECT")]
)
def test_settings_that_outrank_ours_are_reported(plan, tmp_path, names, warning):
    assert not list(plan().warnings())
    (tmp_path / "project/.claude/settings.json").write_text(json.dumps({"env": dict.fromkeys(names, "x")}))
    assert [warning in each for each in plan().warnings()] == [True]


def test_disabling_an_agent_that_is_not_enabled_says_so_and_changes_nothing(plan):
    recorded = plan().setup
    assert CliRunner().invoke(main, ["disable", "gemini"]).output == "Headroom is not enabled for gemini.\n"
    assert setup.load() == recorded
