from pathlib import Path

import pytest

from study.config import ConfigError, build_config

SUMMARY = {"do": "summarise", "store": "notes"}
EXTRACT = {"do": "extract", "store": "notes", "fields": {"mood": "Their mood"}}
END = {"final": True}


def go(target, when="turns > 1", *actions):
    return {"to": target, "when": when, "actions": list(actions)}


def state(*transitions, **more):
    return {"transitions": list(transitions), **more}


def load(states, **more):
    return build_config({"flows": {"mine": {"states": states, **more}}}, Path("config.json")).agent.flows[
        "mine"
    ]


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ({}, "at least one state"),
        ({"a": state(go("tech")), "teach": {}}, "unknown target 'tech'. Did you mean 'teach'"),
        ({"a": {}, "b": {}}, "'b' is unreachable"),
        (
            {"o": state(go("end", None), states={"a": state(go("b")), "b": {}}), "end": END},
            "'b' is unreachable",
        ),
        ({"a": state(go("b", None), go("b")), "b": {}}, "never tried"),
        ({"a": state(go("b", None)), "b": state(go("a", None))}, "endless loop"),
        (
            {"a": state(go("b"), go("end")), "b": state(go("c")), "c": state(go("b")), "end": END},
            "endless loop",
        ),
        ({"a": {"prompt": "About {notes}."}}, "missing stored value {notes}"),
        ({"a": state(go("b", "turns > 3", SUMMARY), go("b")), "b": {"opening": "{notes}"}}, "missing stored"),
        (
            {"a": state(go("b", None, EXTRACT)), "b": {"prompt": "{notes.mod}"}},
            "missing stored value {notes.mod}",
        ),
        ({"a": state(go("b", None, EXTRACT, SUMMARY)), "b": {"prompt": "{notes.mood}"}}, "missing stored"),
        ({"a": state(go("b", None, SUMMARY | {"prompt": "{notes}"})), "b": {}}, "missing stored"),
        ({"a": state(go("b", None, SUMMARY)), "b": {"prompt": "{ Notes }"}}, "Write it as {notes}"),
        ({"a": state(go("b", "want_to_stop")), "b": {}}, "Did you mean 'wants_to_stop'"),
        ({"a": state(go("b", "frustation > 0.5")), "b": {}}, "Did you mean 'frustration'"),
        ({"a": state(go("b", "turns = 3")), "b": {}}, "not a formula"),
        ({"a": state(go("b", "notes > 3", SUMMARY)), "b": {}}, "cannot be computed"),
        ({"a": state(go("b", "notes.mood == 'Sad'", EXTRACT)), "b": {}}, "Write 'sad'"),
        ({"a": state(go("b", None, SUMMARY | {"store": "turns"})), "b": {}}, "names two things"),
        ({"a": state(go("b", None, {"do": "summarise"})), "b": {}}, "needs 'store'"),
        ({"a": state(go("b", None, {"do": "extract", "store": "x"})), "b": {}}, "needs 'fields'"),
        ({"a": state(go("b", None, SUMMARY | {"do": "carry_history"})), "b": {}}, "stores nothing"),
        ({"a": {"regulation": "zuric"}}, "Did you mean 'zurich'"),
        ({"a": END}, "first state is final"),
        ({"a": state(go("b")), "b": state(go("a"), final=True)}, "is final, so"),
        ({"a": {"states": {"a": {}}}}, "two states are called 'a'"),
        ({"o": {"opening": "Hi", "states": {"a": {}}}}, "Move its opening"),
        ({"o": {"start": "b", "states": {"a": {}}}}, "not one of its states"),
        ({"a": {"promt": "Hi"}}, "Did you mean 'prompt'"),
    ],
)
def test_a_mistake_is_named_on_load(states, message):
    with pytest.raises(ConfigError, match=message) as raised:
        load(states)
    assert str(raised.value).startswith("flows.mine")


def test_a_signal_needs_sentences():
    with pytest.raises(ConfigError, match="needs 'anchors'"):
        load({"a": state(go("b", "tired")), "b": {}}, signals={"tired": {"question": "Tired?"}})


def test_loops_with_a_condition_and_other_braces_are_allowed():
    flow = load({"a": state(go("b")), "b": state(go("a", None), prompt='Answer as {"a": 1} or {Name}.')})
    assert list(flow.by_name) == ["a", "b"]


def test_a_shipped_decision_is_copied_in_unless_the_flow_has_its_own():
    states = {"a": state(go("end", "wants_to_stop and not open_concern")), "end": END}
    flow = load(states, signals={"open_concern": {"anchors": ["Help."]}})
    assert set(flow.signals) == {"wants_to_stop", "open_concern"}
    assert flow.signals["open_concern"].anchors == ("Help.",)
