"""The example study in Chromium, on the real server."""

import json
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from study import Lab
from study.live import chatting, control, enrolment, monitoring, path, results
from study.live.example import example_study
from tests import standin
from tests.browsing import App, send, settle
from tests.live.walking import (
    PASSWORD,
    answer_post_chat,
    chat,
    choose_everywhere,
    press,
    read,
    say,
    sees,
    sign_in,
    small_study,
)

PHONE = {"viewport": {"width": 375, "height": 700}}
AGENT = {"appraisal_mode": "ai", "base_prompt": "A confidential prompt.", "model": {"retries": 0}}


def echo(request):
    if request.schema:
        return None
    return (
        standin.server_error(500, "Internal detail")
        if "fail" in request.last_message
        else f"Echo {request.last_message}."
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with standin.StandIn(echo) as server, pytest.MonkeyPatch.context() as patch:
        own = {"COGNITIVE_CONFIG": str(folder / "config.json"), "COGNITIVE_DATA_DIR": str(folder / "data")}
        for name, value in (server.env() | own | {"RESEARCHER_PASSWORD": PASSWORD}).items():
            patch.setenv(name, value)
        (folder / "config.json").write_text(json.dumps(AGENT))
        with App(folder) as app, Lab() as app.lab:
            yield app
            assert "Traceback" not in app.log.read_text()


def configure(site, study):
    (site.folder / "config.json").write_text(json.dumps(AGENT | {"study": study}))


def launch(site, name, **changes):
    configure(site, small_study(name=name, **changes))
    control.open_study(site.lab)
    return f"{site.url}/participant?study={name}"


def test_a_researcher_sets_up_previews_and_opens_a_study(site, new_page):
    configure(site, small_study(name="designed"))
    page = new_page(f"{site.url}/study")
    sign_in(page, "a guess")
    sees(page, "That is not the password")
    assert "designed" not in page.content()
    with page.expect_response("**/researcher-cookie"):
        sign_in(page)
    page.reload()
    page.get_by_label("Title that participants see").fill("Pays $5 or $10")
    press(page, "Save")
    sees(page, "Saved to config.json")
    press(page, "Make a preview")
    preview = new_page(page.get_by_role("link", name="Open it").get_attribute("href"))
    sees(preview, "Pays $5 or $10")
    press(preview, "I consent and")
    press(page, "Open the study")
    sees(page, "/participant?study=designed&PROLIFIC_PID={{%PROLIFIC_PID%}}")
    sees(preview, "Messages to go")
    press(page, "Sign out")
    sees(page, "Researchers only")


def test_several_people_complete_the_example_study_while_the_monitor_shows_them(site, new_page):
    configure(site, example_study())
    control.open_study(site.lab)
    links = [f"{site.url}/participant?study=example&PROLIFIC_PID=person-{name}" for name in "abc"]
    pages, received = [new_page(), new_page(**PHONE), new_page()], []
    for page, link in zip(pages, links, strict=True):
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(frame)))
        page.goto(link)
    for page in pages:
        press(page, "I consent and")
    sees(pages[0], "About you")
    pages[0].reload()
    for page in pages:
        expect(page.get_by_role("radiogroup")).to_have_count(20)
        expect(page.get_by_role("radio", checked=True)).to_have_count(0)
        choose_everywhere(page, "Neither", 20)
        press(page, "Continue")
    for turn in (1, 2, 3):
        for page, name in zip(pages, "abc", strict=True):
            send(page, f"{name}{turn}")
        for page, name in zip(pages, "abc", strict=True):
            replies = [f"Echo {name}{number}." for number in range(1, turn + 1)]
            expect(page.locator("[role=log] .ci-agent .ci-text")).to_have_text(replies)
            settle(page)
        if turn == 1:
            pages[1].goto(links[1])
    assert pages[1].evaluate("document.documentElement.scrollWidth") <= 375

    monitor = new_page(f"{site.url}/monitor")
    sign_in(monitor)
    sees(monitor, "Chat: 3")
    for page in pages:
        press(page, "Finish the conversation")
    for page in pages:
        answer_post_chat(page)
        sees(page, "About this study")
        assert "EXAMPLEDONE" not in page.content()
        press(page, "Finish the study")
        sees(page, "EXAMPLEDONE")
    link = pages[0].get_by_role("link", name="Return to")
    expect(link).to_have_attribute("href", "https://app.prolific.com/submissions/complete?cc=EXAMPLEDONE")
    sees(monitor, "3 of 200")

    rows = read(site.lab, results.participant_rows, "example")
    assert {(row.outcome, row.turns, row.checks_passed) for row in rows} == {("completed", 3, 1)}
    assert sorted(Counter(row.condition for row in rows).values()) == [1, 2]
    traffic = b"".join(received) + " ".join(page.url for page in pages).encode()
    assert b"Echo a1" in traffic
    for secret in (
        b"regulated",
        b"control",
        b"zurich",
        b"baseline",
        b"frustration",
        b"confidential",
        b"monitor",
    ):
        assert secret not in traffic


def test_the_code_is_not_shown_when_the_completion_was_not_saved(site, new_page):
    link = launch(site, "unsaved")
    newcomer = enrolment.arrive(site.lab, {"study": "unsaved", "PROLIFIC_PID": "someone"})
    person = chatting.begin(site.lab, enrolment.consent(site.lab, newcomer, enrolment.new_secret()))
    say(site.lab, person, "Hello")
    chatting.finish(site.lab, person)
    page = new_page(f"{link}&key={person.secret}")
    sees(page, "About this study")
    with closing(sqlite3.connect(site.lab.folder / "cognitive.db")) as database:
        # An overflow makes the write fail at once, as a full disk would.
        database.execute("CREATE TRIGGER fault BEFORE UPDATE ON participants BEGIN SELECT abs(-1 << 63); END")
        press(page, "Finish the study")
        sees(page, "could not be saved")
        database.execute("DROP TRIGGER fault")
    assert "EXAMPLEDONE" not in page.content()
    assert path.current(site.lab, person).outcome is None
    press(page, "Finish the study")
    sees(page, "EXAMPLEDONE")


def test_a_call_for_help_a_failure_and_the_waiting_room(site, new_page):
    link = launch(site, "bumpy", most_at_once=1)
    page = new_page(f"{link}&PROLIFIC_PID=first")
    press(page, "I consent and")
    sees(page, "Messages to go")
    waiting = new_page(f"{link}&PROLIFIC_PID=second")
    press(waiting, "I consent and")
    sees(waiting, "You are number 1 in line")

    press(page, "Help or leave")
    page.get_by_label("What do you need").fill("Is this *on*?")
    press(page, "Call the researcher")
    sees(page, "Your call is on")
    press(page, "Back to the study")
    monitor = new_page(f"{site.url}/monitor")
    sign_in(monitor)
    sees(monitor, "Is this *on*?")
    monitor.get_by_role("button", name="Open", exact=True).first.click()
    monitor.get_by_label("Message, shown as").fill("Yes, go ahead.")
    press(monitor, "Send")
    sees(monitor, "Your message: Yes, go ahead.")
    press(monitor, "Acknowledge")
    sees(monitor, "No crisis flag")
    assert read(site.lab, monitoring.open_alerts) == []

    send(page, "This will fail")
    expect(page.locator(".ci-researcher")).to_contain_text("Yes, go ahead.")
    press(page, "Try again")
    press(page, "Stop because of a technical problem")
    sees(page, "EXAMPLEFAULT")
    assert "Internal detail" not in page.content()
    sees(waiting, "Messages to go")


def test_a_lab_participant_in_an_iframe_withdraws_with_erasure_by_keyboard(site, new_page, tmp_path):
    link = launch(site, "framed", platform="lab", wording={"agree": "Ja, gern"})
    (tmp_path / "index.html").write_text(f'<iframe src="{link}" width="700" height="800"></iframe>')
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as survey:
        threading.Thread(target=survey.serve_forever, daemon=True).start()
        # localhost and 127.0.0.1 are different sites.
        page = new_page(f"http://localhost:{survey.server_port}/")
        survey.shutdown()
    frame = page.frame_locator("iframe")
    frame.get_by_label("Your participant ID").fill("P07")
    page.keyboard.press("Tab")
    expect(frame.get_by_role("button", name="Ja, gern")).to_be_focused()
    page.keyboard.press("Enter")
    chat(frame, "My secret", 1)
    frame.get_by_role("button", name="Help or leave").press("Enter")
    frame.get_by_role("checkbox").press("Space")
    frame.get_by_role("button", name="Leave the study now").press("Enter")
    sees(frame, "have been erased")
    sees(frame, "EXAMPLELEFT")
    assert read(site.lab, results.participant_flow, "framed").erased == 1
    assert read(site.lab, results.participant_rows, "framed") == []


def test_without_a_password_only_a_local_folder_that_held_no_study_is_open(new_page, tmp_path):
    own = {
        "COGNITIVE_CONFIG": "",
        "COGNITIVE_DATA_DIR": "",
        "RESEARCHER_PASSWORD": "",
        "COGNITIVE_MODEL": "openai:none",
    }
    with App(tmp_path, own) as app:
        page = new_page(f"{app.url}/monitor")
        sees(page, "No study has run here yet")
        proxied = new_page(f"{app.url}/monitor", extra_http_headers={"X-Forwarded-For": "192.0.2.1"})
        sees(proxied, "can be reached from other computers")
        (tmp_path / "data" / "held-a-study").touch()
        page.reload()
        sees(page, "has held a study")
