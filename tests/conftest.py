import json
import os

import pytest
from hypothesis import settings

from study import Lab
from tests.standin import StandIn

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

OURS = ("COGNITIVE_", "GEMINI_", "GOOGLE_", "OPENAI_", "RESEARCHER_")
# A developer's own keys and data must never reach a test.
for name in [name for name in os.environ if name.startswith(OURS)]:
    del os.environ[name]


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder, so that config.json, .env and data/ are the test's own."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write_config(workdir):
    def write(source):
        (workdir / "config.json").write_text(json.dumps(source), encoding="utf-8")

    return write


@pytest.fixture
def model_server(monkeypatch):
    """A stand-in for a hosted model, which the product is pointed at."""
    with StandIn() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def lab(workdir, model_server):
    with Lab() as opened:
        yield opened


@pytest.fixture(scope="session")
def chromium():
    from tests.browsing import open_chromium

    with open_chromium() as browser:
        yield browser


@pytest.fixture
def new_page(chromium):
    """Opens a page as a new visitor would. Keywords go to Playwright's `new_context`."""
    contexts = []

    def open_page(url=None, **options):
        contexts.append(chromium.new_context(**{"viewport": {"width": 1400, "height": 900}, **options}))
        page = contexts[-1].new_page()
        if url:
            page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture(scope="session")
def postgres():
    from tests.postgres import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def each_database(request, monkeypatch):
    """Runs a test on both databases. Name it before `lab`."""
    if request.param == "postgresql":
        monkeypatch.setenv("COGNITIVE_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    return request.param
