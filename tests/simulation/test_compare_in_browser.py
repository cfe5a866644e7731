"""A newcomer's path through the Models and Compare pages, in real Chromium."""

import json

from playwright.sync_api import expect

from tests.browsing import App, settle

HOSTILE = '<img src="x"> 2*3*4'


def choose(page, box, option):
    page.get_by_role("combobox", name=box).click()
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")
    settle(page)


def click(page, name):
    page.get_by_test_id("stMain").get_by_role("button", name=name).click()


def test_write_a_model_and_a_flow_and_compare_them(workdir, write_config, model_server, new_page):
    write_config(
        {"detection_mode": "uai", "personas": {"pupil": {"script": [HOSTILE, "I don't understand."]}}}
    )
    with App(workdir) as app:
        page = new_page(f"{app.url}/models")
        page.get_by_text("−1 failing").click()
        expect(page.get_by_role("row", name="aggression +1 Stand your ground")).to_be_visible()

        page.get_by_role("tab", name="Write your own").click()
        settle(page)
        editor = page.get_by_label("Definition, as JSON")
        valid = editor.input_value()
        editor.fill(valid.replace("-understanding", "-understandin"))
        click(page, "Save")
        expect(page.get_by_text("Did you mean 'understanding'?")).to_be_visible()
        editor.fill(valid)
        click(page, "Save")
        expect(page.get_by_text("Saved 'patient-tutor'")).to_be_visible()
        page.get_by_text("flow", exact=True).click()
        expect(page.get_by_label("Name", exact=True)).to_have_value("lesson")
        click(page, "Check")
        expect(page.get_by_test_id("stGraphVizChart")).to_contain_text("teach")
        click(page, "Save")
        expect(page.get_by_text("Saved 'lesson'")).to_be_visible()
        assert {"personas", "regulation_models", "flows"} < set(
            json.loads((workdir / "config.json").read_text())
        )

        page.goto(f"{app.url}/compare")
        choose(page, "Simulated participant", "pupil")
        choose(page, "Regulation models", "patient-tutor")
        choose(page, "Flows", "lesson")
        expect(page.get_by_text("About 18 model calls")).to_be_visible()
        model_server.stream_seconds = 0.5
        click(page, "Run")
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.reload()
        expect(page.get_by_text("6 of 6 sessions were completed.")).to_be_visible()
        expect(page.get_by_text(HOSTILE)).to_have_count(6)
        expect(page.get_by_text("simplifying +1")).to_have_count(2)
        page.get_by_role("tab", name="Did the treatment happen?").click()
        expect(page.get_by_role("row", name="Behaviour: simplifying +1")).to_contain_text("50% of turns")

        model_server.stream_seconds = 1.5
        click(page, "Run")
        click(page, "Stop")
        expect(page.get_by_text("Stopped. 0 of 2 sessions were completed.")).to_be_visible()
