"""The study's settings, opening and amending, its commands, and the password."""

import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dashboard.live.editing import read_overrides, write_overrides
from dashboard.live.questionnaire_forms import item_rows, items_from
from study import UserError
from study.cli import app
from study.config import build_config, read_json
from study.live import chatting, control, results, roster, signin
from study.live.design import Design
from study.live.protocol import draft_protocol
from study.live.questionnaires import Item, Questionnaire, shipped_questionnaires
from tests import standin
from tests.live.walking import PASSWORD, join, read, say, small_study

DOCS = Path(__file__).parents[2] / "docs" / "studies.md"


def draft(**changes):
    return draft_protocol(build_config({"study": small_study(**changes)}, Path("config.json")))


def item(**fields):
    return {"questionnaires": {"own": {"items": {"one": {"text": "Why?", **fields}}}}}


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"conditions": {"a": {"regulation": "zurick"}}}, r"study.conditions.a: regulation.*zurich"),
        ({"sample_sise": 3}, r"study.sample_sise.*sample_size"),
        ({"before": ["mini-ipip"]}, r"no questionnaire.*mini_ipip"),
        ({"chat": {"least_turns": 9, "most_turns": 2}}, "least_turns is above"),
        ({"exits": {"completed": {"url": "www.example.org"}}}, "https://"),
        ({"exits": {"completed": {"url": "https://a.example/?survey_code=XXXX"}}}, r"XXXX. Write \{id\}"),
        ({"wording": {"agre": "Ja"}}, "agree"),
        ({"token_budget": 1000}, "one person could use it up"),
        (item(), "at least two labels"),
        (item(type="number", reverse=True), "both low and high"),
        (item(labels=["No", "Yes"], expected="Maybe"), "nobody can answer"),
    ],
)
def test_a_mistake_names_the_setting_and_the_mend(changes, advice):
    with pytest.raises(UserError, match=advice):
        draft(**changes)


def test_the_manuals_examples_are_valid():
    examples = re.findall(r"```json\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        assert draft(**read_json(example, "example")["study"]).treatments
    assert not [name for name in Design.model_fields if f"`{name}" not in DOCS.read_text(encoding="utf-8")]


def test_items_accept_only_their_own_answers():
    age = Item(type="number", text="Age", low=18, high=99)
    assert [age.accepts(value) for value in (18, 30.5, 17, float("nan"), "30", None)] == [True] * 2 + [
        False
    ] * 4
    assert Item(type="bipolar", text="?", labels=("Cold", "Warm"), low=-3, high=3).keyed(2) == 2
    assert Item(type="slider", text="?", labels=("No", "Yes"), reverse=True).keyed(30) == 70
    assert Item(type="text", text="Type blue", expected="blue").passes(" Blue ")


def test_the_forms_give_back_what_they_were_given():
    for source in shipped_questionnaires().values():
        questionnaire = Questionnaire.model_validate(source)
        assert Questionnaire(items=items_from(item_rows(questionnaire))).items == questionnaire.items
    changes = {"gain": 0.8, "base_prompt": "a = b\nc", "rules": {"terse": None}, "x": {"1 - y.z": 2}}
    assert read_overrides("\n".join(write_overrides(changes))) == changes
    assert read_overrides("\nbase_prompt = Be brief.\n") == {"base_prompt": "Be brief."}


def test_opening_needs_a_password_an_exit_and_a_model_that_answers(launch, lab, model_server, monkeypatch):
    with pytest.raises(UserError, match=r"exits\.completed"):
        launch(exits={})
    with pytest.raises(UserError, match="SONA"):
        launch(platform="sona")
    model_server.script(standin.server_error(404, "This model was retired."))
    with pytest.raises(UserError, match="did not answer"):
        launch()
    monkeypatch.delenv("RESEARCHER_PASSWORD")
    with pytest.raises(UserError, match="RESEARCHER_PASSWORD"):
        control.open_study(lab)
    assert not control.has_held_study(lab)


def test_the_reply_delay_and_the_support_message_hold_in_every_arm():
    arms = {"a": {"min_reply_seconds": 1}, "b": {}}
    protocol = draft(conditions=arms, chat={"min_reply_seconds": 4}, support_message="Call us.")
    agents = [arm.settings for arm in protocol.treatments.values()]
    assert [(agent.min_reply_seconds, agent.safety.support_message) for agent in agents] == [
        (4, "Call us.")
    ] * 2


def test_gemini_brings_a_warning_about_the_free_tier():
    arms = {"a": {"model": {"name": "gemini:gemini-3.5-flash-lite"}}}
    assert "free tier" in " ".join(control.warnings(draft(conditions=arms)))


def test_changes_reach_only_those_who_join_after_an_amendment(launch, lab, write_config, model_server):
    launch({"base_prompt": "The first prompt."})
    assert launch({"base_prompt": "The first prompt."}).study.amendment == 0
    write_config({"base_prompt": "Tried in the Lab.", "study": small_study(task="Not published")})
    early = join(lab, "early")
    opened = launch({"base_prompt": "The second prompt."}, task="New")
    assert opened.study.amendment == 1
    assert {"task", "conditions.control.base_prompt"} <= set(opened.changes)
    for person, prompt, number in ((early, "The first", 0), (join(lab, "late"), "The second", 1)):
        person = chatting.begin(lab, person)
        say(lab, person, "Hello")
        assert prompt in model_server.requests[-1].system
        assert lab.session(person.session_id).amendment == number
    assert [amendment.number for amendment in read(lab, results.frozen_settings)] == [0, 1]


def test_the_commands_run_a_study(launch, lab, write_config):
    def run(*words):
        return CliRunner().invoke(app, words)

    assert "has not been opened" in str(run("study", "pause").exception)
    launch()
    join(lab, "one")
    assert "is paused" in run("study", "pause").stdout
    status = run("study", "status").stdout
    assert "is paused" in status
    assert "1 assigned, 0 completed, 1 in progress" in status
    erased = run("erase", "one", "two")
    assert "Participants erased: 1" in erased.stdout
    assert "Nobody has these IDs: two" in str(erased.exception)
    write_config({"gain": "broken"})
    assert run("study", "close").exit_code == 0
    assert read(lab, roster.find_study, "example").status == "closed"


def test_password_attempts_are_limited_and_a_sign_in_can_end(workdir, monkeypatch):
    monkeypatch.setenv("RESEARCHER_PASSWORD", PASSWORD)
    monkeypatch.setattr(signin, "_failures", signin.deque())
    for _ in range(signin.MOST_PER_ADDRESS):
        with pytest.raises(UserError, match="not the password"):
            signin.sign_in("wröng", "first")
    with pytest.raises(UserError, match="Too many attempts"):
        signin.sign_in(PASSWORD, "first")
    token, other = signin.sign_in(PASSWORD, "second"), signin.sign_in(PASSWORD, "second")
    for number in range(signin.MOST_IN_ALL - signin.MOST_PER_ADDRESS):
        with pytest.raises(UserError, match="not the password"):
            signin.sign_in("", f"address {number}")
    with pytest.raises(UserError, match="Too many attempts"):
        signin.sign_in(PASSWORD, "third")
    monkeypatch.setattr(signin, "WINDOW_SECONDS", 0)
    assert signin.is_signed_in(signin.sign_in(PASSWORD, "first"))

    signin.sign_out(other)
    assert [signin.is_signed_in(each) for each in (token, other, "made up", "")] == [
        True,
        False,
        False,
        False,
    ]
    monkeypatch.setenv("RESEARCHER_PASSWORD", "a new password")
    assert not signin.is_signed_in(token)
