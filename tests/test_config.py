import dataclasses

import platformdirs
import pytest
from ruamel.yaml import YAML

from headroom import config
from headroom.config import SETTINGS, ConfigError, HeadroomConfig
from tests.rig.real_clis import ROOT


@pytest.fixture
def write(headroom_home):
    headroom_home.mkdir()
    return lambda text, encoding="utf-8": (headroom_home / "config.yaml").write_bytes(text.encode(encoding))


def test_every_setting_has_a_default_and_is_documented():
    assert list(YAML().load(ROOT / "config/default.yaml")) == list(SETTINGS)
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in SETTINGS if f"`{name}`" not in page] == []


def test_each_source_outranks_the_one_before(write, monkeypatch):
    write("profile: lossless\nsubscriptions: true\nstore_size_mb: 5\n")
    monkeypatch.setenv("HEADROOM_PROFILE", "aggressive")
    monkeypatch.setenv("HEADROOM_STORE_SIZE_MB", "6")
    expected = HeadroomConfig(subscriptions=True, profile="aggressive", store_size_mb=7)
    assert HeadroomConfig.load({"store_size_mb": "7"}) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "subscriptions: true\nexcluded_tools: [Read, Größe]\n",
        "# mine\r\nsubscriptions: Yes\r\nexcluded_tools:\r\n  - Read\r\n  - Größe\r\nhosts:\r\nstore:\r\n",
        "---\nsubscriptions: 1  # on\nexcluded_tools: Read, Größe",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(write, text, encoding):
    write(text, encoding)
    assert HeadroomConfig.load() == HeadroomConfig(subscriptions=True, excluded_tools=["Read", "Größe"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\nprofil: lossless", r"config\.yaml, line 3: there is no setting 'profil'\. Did you mean 'profile'\?"),
        ("hosts: []\nprofile: lossles", r"line 2: profile is one of .* Did you mean 'lossless'\?"),
        ("subscriptions: maybe", "line 1: subscriptions is true or false, not 'maybe'"),
        ("store_size_mb: 2 GB", "line 1: store_size_mb is a whole number"),
        ("hosts: {a: b}", "line 1: hosts is a list of names"),
        ("hosts: a.example.com b.example.com", "line 1: hosts is a list of host names with commas"),
        ("hosts: '[::1'", "line 1: hosts is a list of host names"),
        ("hosts: a.example.com;b.example.com", "line 1: hosts is a list of host names with commas"),
        ("excluded_tools: [Bash(git *)]", r"line 1: excluded_tools .* 'Bash\(git' is not one"),
        ("excluded_tools:\n  -Read\n  -Grep", "'-Read' is not one"),
        ("profile: max", r"not 'max'\.$"),
        ("openai_url: localhost:11434", "line 1: openai_url is a URL that starts with https://"),
        ("profile:lossless", "line 1: expected lines of the form"),
        ("hosts: [a\nprofile: b", r"(?s)config\.yaml cannot be read: .*line 2"),
        ("profile: lossless\nprofile: balanced", "duplicate key"),
    ],
)
def test_a_mistake_is_named_with_its_place(write, text, message):
    write(text)
    with pytest.raises(ConfigError, match=message):
        HeadroomConfig.load()


@pytest.mark.parametrize(
    ("edit", "message"),
    [("profile: balancd", r"default\.yaml, line \d+: profile is one of"), ("", r"default\.yaml .* lacks profile")],
)
def test_a_mistake_in_the_defaults_is_named_with_its_place(monkeypatch, tmp_path, edit, message):
    (path := tmp_path / "data/default.yaml").parent.mkdir()
    path.write_text((ROOT / "config/default.yaml").read_text().replace("profile: balanced", edit))
    monkeypatch.setattr(config, "__file__", str(tmp_path / "config.py"))
    monkeypatch.setattr(config, "_defaults", config._defaults.__wrapped__)
    with pytest.raises(ConfigError, match=message):
        HeadroomConfig.load()


def test_a_password_in_a_wrong_url_is_not_repeated():
    with pytest.raises(ConfigError) as caught:
        HeadroomConfig(store="valkey://:sesame@localhost")
    assert "sesame" not in str(caught.value) and "redis://" in str(caught.value)


def test_a_misspelt_variable_stops_and_a_foreign_one_is_only_reported(monkeypatch, caplog):
    monkeypatch.setenv("HEADROOM_TELEMETRY", "off")
    assert HeadroomConfig.load() == HeadroomConfig()
    assert "HEADROOM_TELEMETRY" in caplog.text
    monkeypatch.setenv("HEADROOM_SUBSCRIPTION", "1")
    with pytest.raises(ConfigError, match="Did you mean 'subscriptions'"):
        HeadroomConfig.load()


def test_a_named_file_must_exist(monkeypatch, tmp_path):
    monkeypatch.setenv("HEADROOM_CONFIG", str(tmp_path / "missing.yaml"))
    with pytest.raises(ConfigError, match=r"missing\.yaml cannot be read"):
        HeadroomConfig.load()


def test_values_given_in_code_are_checked_too():
    with pytest.raises(ConfigError, match="Did you mean 'aggressive'"):
        dataclasses.replace(HeadroomConfig(), profile="agressive")


@pytest.mark.parametrize(
    "text",
    ["Read Grep", "Read|Grep", "Read; Grep;", "Read\nGrep", "[Read Grep]", '["Read", "Grep"]', "“Read”，“Grep”"],
)
def test_names_are_told_apart_however_they_are_separated(monkeypatch, text):
    assert HeadroomConfig.load({"excluded_tools": [text]}).excluded_tools == ("Read", "Grep")
    monkeypatch.setenv("HEADROOM_DISABLED_INTERCEPTORS", text)
    assert HeadroomConfig.load().disabled_interceptors == ("Read", "Grep")


def test_a_path_keeps_its_spaces_and_a_pattern_its_brackets():
    settings = HeadroomConfig(interceptors="~/My Files/a.py, b", excluded_tools="[Rr]ea[d] mcp__*", hosts="[::1]:80")
    assert settings.interceptors == ("~/My Files/a.py", "b")
    assert settings.excluded_tools == ("[Rr]ea[d]", "mcp__*")
    assert settings.hosts == ("[::1]:80",)


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Writes a file under a new HOME, in which Headroom's home folder is the default one."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("HEADROOM_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)

    def put(name, text):
        path = tmp_path / name.replace("HOME", str(config.home()))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return put


def test_the_home_folder_is_the_platforms(put):
    assert config.home() == platformdirs.user_state_path("headroom")


def test_each_usual_file_is_read_and_the_home_folders_wins(put):
    put(".config/headroom/config.yml", "cache_minutes: 1\nstore_size_mb: 1")
    put(".config/headroom/config.yaml", "profile: lossless\nstore_size_mb: 2")
    last = put("HOME/config.yml", "store_size_mb: 3")
    assert HeadroomConfig.load() == HeadroomConfig(cache_minutes=1, profile="lossless", store_size_mb=3)
    assert config.user_file() == last
    assert config.ignored_files() == []


@pytest.mark.parametrize(
    "name",
    [
        "HOME/config.yaml.txt",
        "HOME/Settings.yaml",
        ".config/headroom/config.toml",
        ".config/headroom/mine.yml",
        ".config/headroom.yaml",
        ".headroom/config.yaml",
    ],
)
def test_a_file_that_is_not_read_is_reported(put, caplog, name):
    path = put(name, "profile: lossless")
    put("HOME/config.yaml.bak", "")
    assert config.ignored_files() == [path]
    assert HeadroomConfig.load() == HeadroomConfig()
    assert f"does not read {path}" in caplog.text


def test_a_broken_link_is_not_taken_for_no_settings(headroom_home):
    headroom_home.mkdir()
    (headroom_home / "config.yaml").symlink_to("moved.yaml")
    with pytest.raises(ConfigError, match="cannot be read"):
        HeadroomConfig.load()
