"""The Lab, Sessions and Settings pages in real Chromium, against the real server."""

import csv
import json

import pytest
from playwright.sync_api import expect

from study import Lab
from tests import standin
from tests.browsing import App, send, settle
from tests.standin import Reply, StandIn

SLOW = "one two three four five six seven eight nine ten"


@pytest.fixture(scope="module")
def model():
    with StandIn() as server:
        yield server


@pytest.fixture(scope="module")
def app(model, tmp_path_factory):
    with App(tmp_path_factory.mktemp("lab"), model.env()) as server:
        yield server


def stored(app, page):
    with Lab(data_dir=app.folder / "data") as lab:
        return lab.turns(page.url.rpartition("session=")[2])


def answered(page, number):
    expect(page.get_by_text(f"Explain turn {number}")).to_be_visible()
    settle(page)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    settle(page)


def test_chat_watch_explain_and_download(app, new_page):
    page = new_page(app.url)
    page.get_by_role("textbox", name="Participant ID").fill("007")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="You're completely wrong").click()
    answered(page, 1)
    frustration = stored(app, page)[0].emotions["frustration"]
    expect(page.get_by_text(f"Frustration  {frustration:.2f}")).to_be_visible()
    page.get_by_text("Explain turn 1").click()
    page.get_by_role("tab", name="Prompt").click()
    expect(page.get_by_text("Be direct and brief").last).to_be_visible()

    page.get_by_role("tab", name="Regulation").click()
    for number, (name, row) in enumerate(
        [("big-five", "Neuroticism"), ("zurich", "Enterprise"), ("coaching", "Grounding")], 2
    ):
        choose(page, "Regulation model", name)
        expect(page.get_by_text(f"Settings changed: regulation = {name}")).to_be_visible()
        send(page, f"Hello, {name}")
        answered(page, number)
        expect(page.get_by_test_id("stPlotlyChart").get_by_text(row)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["regulation"] for row in rows] == ["baseline", "big-five", "zurich", "coaching"]
    assert (rows[0]["participant"], rows[0]["rules"], rows[0]["shortened"]) == ("007", "direct", "1")

    page.goto(f"{app.url}/sessions")
    page.get_by_role("button", name="Resume in the Lab").click()
    expect(page.get_by_role("textbox", name="Participant ID")).to_have_value("007")
    answered(page, 4)


def test_a_reload_a_click_a_second_tab_a_closed_tab_and_a_restart_lose_nothing(app, model, new_page):
    def speak(page, text):
        model.script(Reply(f"{text}: {SLOW}", seconds=2))
        send(page, text)
        expect(page.get_by_text(f"{text}: one")).to_be_visible()

    page = new_page(app.url)
    speak(page, "reload")
    page.reload()
    answered(page, 1)
    speak(page, "click")
    page.get_by_text("Pause the charts").click()
    answered(page, 2)
    second = new_page(page.url)
    answered(second, 2)
    speak(page, "first tab")
    speak(second, "second tab")
    second.close()
    answered(page, 4)
    model.script(standin.stall("restart: one"), f"restart: {SLOW}")
    send(page, "restart")
    expect(page.get_by_text("restart: one")).to_be_visible()
    app.kill()
    app.start()
    page.reload()
    answered(page, 5)
    texts = ["reload", "click", "first tab", "second tab", "restart"]
    assert [(t.text, t.reply, t.status) for t in stored(app, page)] == [
        (t, f"{t}: {SLOW}", "ok") for t in texts
    ]
    expect(page.locator(".ci-agent")).to_have_count(5)
    expect(page.locator(".ci-agent").last).to_be_in_viewport()
    page.locator(".ci-agent").first.scroll_into_view_if_needed()
    expect(page.locator(".ci-agent").first).to_be_in_viewport()


def test_text_stays_text_and_what_fails_says_so(app, model, new_page):
    page = new_page(app.url)
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    tricky = f"2*3*4 $x$ <b>b</b> ![i]({app.url}/tracker.png)"
    model.script(standin.empty(), tricky)
    send(page, tricky)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".ci-text")).to_have_text([tricky, tricky])
    assert not any("tracker" in url for url in fetched)
    settle(page)
    send(page, "x" * 4001)
    expect(page.get_by_text("has 4,001 characters, and the limit is 4,000")).to_be_visible()
    expect(page.get_by_test_id("stChatInputTextArea")).to_have_value("x" * 4001)
    assert len(stored(app, page)) == 1


def test_settings_are_checked_tried_and_saved(app, new_page):
    page = new_page(f"{app.url}/settings")
    save = page.get_by_role("button", name="Save")
    expect(page.get_by_text("These are the settings in")).to_be_visible()
    page.get_by_role("spinbutton", name="Gain").fill("1")
    page.keyboard.press("Enter")
    page.get_by_role("textbox", name="Try a message").fill("You're completely wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Be terse: answer in one").first).to_be_visible()
    page.get_by_role("tab", name="Prompt, safety and detectors").click()
    for value, outcome in (("0", "safety.crisis_threshold: is 0"), ("0.4", "Not saved yet")):
        page.get_by_role("spinbutton", name="Crisis threshold").fill(value)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()
        expect(save).to_be_enabled(enabled=value != "0")
    save.click()
    expect(page.get_by_text("Saved to config.json")).to_be_visible()
    assert json.loads((app.folder / "config.json").read_text()) == {
        "gain": 1,
        "safety": {"crisis_threshold": 0.4},
    }
    (app.folder / "config.json").write_text('{"gian": 1}')
    expect(new_page(app.url).get_by_text("Did you mean 'gain'?")).to_be_visible()
    (app.folder / "config.json").unlink()
