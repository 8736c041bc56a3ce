"""What every test gets: a home of its own, a clean environment, and repeatable random examples."""

import os

import pytest
from hypothesis import HealthCheck, settings

from headroom import config as headroom_config

pytest.register_assert_rewrite("tests.rig", "tests.e2e.steps")

# `pytest --hypothesis-profile fuzz` searches longer, and somewhere new each time.
settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), max_examples=2000, derandomize=False, print_blob=True)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes minutes, and runs only with `-m slow`")
    config.addinivalue_line("markers", "early: takes long, so it starts first and no worker is left waiting for it")


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: not item.get_closest_marker("early"))
    if "slow" not in config.getoption("markexpr"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(autouse=True)
def headroom_home(tmp_path_factory, monkeypatch):
    """The test's own HEADROOM_HOME, which does not exist yet."""
    for name in list(os.environ):
        if name.startswith("HEADROOM_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("headroom") / "home"
    monkeypatch.setenv("HEADROOM_HOME", str(home))
    if headroom_config.user_files():  # those of whoever runs the tests
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home.with_name("config")))
    return home
