import shutil
from unittest import mock

import pytest
from helpers import ARCHITECTURES, ROOT, engine_of, ok, sets, write_task
from hypothesis import settings

from s2s_cli.training.validation import Validator

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("S2S_MODEL", raising=False)
    monkeypatch.setenv("S2S_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def task(tmp_path, monkeypatch):
    """A tiny config in the current folder. Its runs skip the export, which would be most of their time."""
    monkeypatch.setattr("s2s_cli.training.launch.Exporter", mock.MagicMock())
    monkeypatch.setattr(Validator, "_engine", lambda validator: engine_of(validator._model))
    return write_task(tmp_path)


@pytest.fixture(scope="session", params=ARCHITECTURES)
def trained(request, tmp_path_factory):
    """A finished run that has learnt the tiny task. Tests copy it before they change it."""
    folder = tmp_path_factory.mktemp(request.param)
    config = write_task(folder, pairs=1500)
    settings = sets(f"model.type={request.param}", "tokenizer.source.type=char")
    settings += sets("training.steps=350", "training.validate_every=175")
    ok("train", "--config", config, "--output", folder / "run", *settings)
    return folder / "run"


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """A copy of the first release's runs, each used once, which gives it today's graphs."""
    folder = shutil.copytree(ROOT / "tests/stored/format1", tmp_path_factory.mktemp("stored") / "format1")
    for architecture in ARCHITECTURES:
        ok("translate", "--model", folder / architecture)
    return folder


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file of the current folder, and returns its name."""

    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def page():
    """A tab of headless Chromium. CI installs that."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page()
