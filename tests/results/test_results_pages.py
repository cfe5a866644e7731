import io
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from playwright.sync_api import expect

from study.export.verification import verify
from tests.browsing import App, settle
from tests.standin import StandIn


@pytest.fixture(scope="module")
def app(tmp_path_factory, chromium):
    """A server that holds the demonstration set."""
    with StandIn() as server, App(tmp_path_factory.mktemp("results"), server.env()) as running:
        page = chromium.new_page()
        page.goto(f"{running.url}/explore")
        page.get_by_role("button", name="Generate a demonstration set").click(timeout=60_000)
        sees(page, "Simulated: not data from participants")
        page.close()
        yield running
        assert not server.requests
        assert "Traceback" not in running.log.read_text()


def sees(page, text):
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()


def choose(page, box, option):
    settle(page)
    page.get_by_role("combobox", name=box).click()
    page.get_by_role("option", name=option).click()
    page.keyboard.press("Escape")


def download(page, button):
    settle(page)
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return Path(started.value.path()).read_bytes()


def test_from_explore_to_a_verified_bundle_with_the_same_means_in_r(app, new_page, tmp_path):
    page = new_page(f"{app.url}/analyse")
    page.get_by_role("tab", name="Exclusions").click()
    choose(page, "Sessions", "demo-03")
    page.get_by_label("Reason").fill("Pilot")
    page.get_by_role("button", name="Exclude").click()
    sees(page, "excluded sessions, left out: 1")

    page.goto(f"{app.url}/explore")
    sees(page, "n, reactive")
    shown = pd.read_csv(io.BytesIO(download(page, "Means (CSV)")))
    assert shown.query("turn == 1")["n"].tolist() == [9, 10]
    assert b"n, reactive" in download(page, "Figure (SVG)")

    page.goto(f"{app.url}/export")
    page.get_by_text("Replication bundle").click()
    sees(page, "free text can still identify people")
    page.get_by_text("Include simulated sessions").click()
    sees(page, "Sessions: 20")
    page.get_by_role("button", name="Prepare the export").click()
    sees(page, "in 20 sessions follow from")
    ZipFile(io.BytesIO(download(page, "Download"))).extractall(tmp_path)
    assert verify(tmp_path).sessions == 20
    subprocess.run(["Rscript", "scripts/figure.R"], cwd=tmp_path, check=True)
    in_r = pd.read_csv(tmp_path / "output/means-r.csv").merge(
        shown[["measure", "condition", "turn"]], "right"
    )
    pd.testing.assert_frame_equal(in_r[shown.columns], shown, atol=1e-9)


def test_a_click_on_a_point_opens_its_turn(app, new_page):
    page = new_page(f"{app.url}/explore")
    page.get_by_role("tab", name="One session").click()
    sees(page, "Adversarial")
    texts = pd.read_csv(io.BytesIO(download(page, "Data (CSV)")))["text"]
    point = page.locator(".scatterlayer .point").nth(3)
    point.hover(force=True)
    sees(page, "Turn 4: ")
    point.click(force=True)
    expect(page.locator(".ci-participant .ci-text")).to_have_text(texts[3])


def test_every_analysis_draws(app, new_page):
    page = new_page(f"{app.url}/analyse")
    sees(page, "Hedges' g with 95% interval")
    for tab, text in {
        "Questionnaires": "no questionnaire scores",
        "Mixed model": "fitted by REML",
        "Treatment": "never left neutral",
        "Reply times": "counts under failed calls",
        "Big Five": "did not answer the Mini-IPIP",
        "Participant flow": "whatever the filters say",
        "Methods": "no reply was generated",
    }.items():
        page.get_by_role("tab", name=tab).click()
        sees(page, text)


def test_imported_transcripts_can_be_replayed(app, new_page):
    content = b"PID;Role;Content\n007;user;You're completely wrong <b>now</b>\n007;bot;Sorry.\n"
    page = new_page(f"{app.url}/what-if")
    for notice in ("Sessions imported: 1", "Sessions imported: 0"):
        page.get_by_role("button", name="Import transcripts").click()
        file = {"name": "chat.csv", "mimeType": "text/csv", "buffer": content}
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Import", exact=True).click()
        sees(page, notice)
    sees(page, "differed on 0 of 1")
    sees(page, "messages are held fixed")
    page.get_by_role("slider", name="Gain").press("End")
    sees(page, "differed on 1 of 1")
    sees(page, "wrong <b>now</b>")
    page.get_by_role("tab", name="All that match").click()
    page.get_by_role("button", name="Replay 1 session").click()
    sees(page, "Means over participants")
    page.get_by_role("button", name="Reset").click()
    sees(page, "Nothing is changed yet")
