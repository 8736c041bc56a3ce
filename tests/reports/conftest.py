import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from headroom.cli.main import main
from tests.rig.fixtures import *  # noqa: F403

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


class Cli:
    def __call__(self, *arguments, status=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result.output

    def json(self, *arguments):
        return json.loads(CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False).stdout)


@pytest.fixture
def headroom():
    """Runs the `headroom` command, and returns all that it printed."""
    return Cli()


@pytest.fixture(scope="module")  # playwright holds this thread's event loop while it is open
def browser():
    with sync_playwright() as playwright:
        program = next(filter(None, map(shutil.which, _BROWSERS)), playwright.chromium.executable_path)
        if not Path(program).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        yield context.new_page()
