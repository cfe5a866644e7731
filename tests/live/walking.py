"""Taking people through a study, by the service and in the browser."""

from playwright.sync_api import expect

from study.live import chatting, enrolment, path
from study.live.example import example_study
from tests.browsing import send, settle

PASSWORD = "correct horse battery"


def small_study(**changes):
    return (
        example_study() | {"before": [], "after": [], "chat": {"least_turns": 1, "most_turns": 3}} | changes
    )


def read(lab, query, *arguments):
    with lab.database.read() as connection:
        return query(connection, *arguments)


def join(lab, platform_id, parameter="PROLIFIC_PID"):
    return enrolment.consent(lab, enrolment.arrive(lab, {parameter: platform_id}), enrolment.new_secret())


def start_chat(lab, platform_id):
    return chatting.begin(lab, join(lab, platform_id))


def say(lab, person, text):
    turn = chatting.send(lab, person, text)
    return lab.wait(turn.session_id, turn.number)


def finish(lab, person):
    chatting.finish(lab, person)
    path.complete(lab, path.current(lab, person))
    return path.current(lab, person)


def press(page, name):
    page.get_by_role("button", name=name).click()


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def choose_everywhere(page, label, count):
    options = page.get_by_role("radiogroup").get_by_text(label, exact=True)
    expect(options).to_have_count(count)
    settle(page)
    options.evaluate_all("all => all.forEach(option => option.click())")


def chat(page, text, replies):
    send(page, text)
    expect(page.locator("[role=log] .ci-agent")).to_have_count(replies)


def answer_post_chat(page):
    choose_everywhere(page, "Disagree", 4)
    page.get_by_text("7 (Lifelike)").click()
    page.get_by_role("slider").press("End")
    page.wait_for_timeout(400)
    press(page, "Continue")


def sign_in(page, password=PASSWORD):
    page.get_by_label("Password", exact=True).fill(password)
    press(page, "Sign in")
