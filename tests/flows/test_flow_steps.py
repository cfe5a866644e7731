"""The state machine as a pure step, with scores set by hand."""

import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from cai import AgentState, advance
from cai.flows.templates import fill
from cai.history import Exchange
from cai.prompt import compose
from cai.step import signals_for
from study.config import build_config
from tests.flows.test_flow_checks import END, EXTRACT, go, state

SWITCHES = {name: {"anchors": [name]} for name in ("x", "y")}


class Walk:
    def __init__(self, states, **more):
        source = {"flow": "mine", "flows": {"mine": {"states": states, "signals": SWITCHES}}, **more}
        self.settings = build_config(source, Path("config.json")).agent
        self.state = AgentState()

    def hear(self, **scores):
        wanted = signals_for(self.state, self.settings)
        given = {name: scores.get(name.rpartition(".")[2], 0) for name in wanted}
        self.state, self.step = advance(self.state, given | {"coherence": 1, "engagement": 1}, self.settings)
        earlier = [Exchange(number, "text", "reply") for number in range(1, self.state.turn)]
        self.prompt = compose(self.state, self.step, self.settings, earlier, 10_000)
        return self.step.flow_state


def test_the_first_transition_whose_trigger_and_guards_all_hold_fires():
    states = {
        "a": state(go("b", "x") | {"guards": ["not y", "turns >= 2"]}, go("c", "x and y")),
        "b": {},
        "c": {},
    }
    walk = Walk(states)
    assert [walk.hear(x=1), walk.hear(x=0.49), walk.hear(x=0.5, y=0.49)] == ["a", "a", "b"]
    assert Walk(states).hear(x=1, y=1) == "c"
    assert Walk({"a": state(go("b", "x"), go("c", "x")), "b": {}, "c": {}}).hear(x=1) == "b"


def test_one_message_fires_one_transition():
    walk = Walk({"a": state(go("b", "x")), "b": state(go("c", "x")), "c": {}})
    assert [walk.hear(x=1), walk.hear(x=1)] == ["b", "c"]


def test_an_outer_state_prepends_its_prompt_goes_first_and_counts_its_own_turns():
    inner = {"a": state(go("b", "x"), prompt="First."), "b": {"prompt": "Second."}}
    states = {"o": state(go("end", "y or turns_in_state >= 3"), prompt="Outer.", states=inner), "end": END}
    assert Walk(states).hear(x=1, y=1) == "end"
    walk = Walk(states)
    assert walk.hear(x=1) == "b"
    assert walk.prompt.system.endswith("Outer.\n\nSecond.")
    assert [walk.hear(), walk.hear()] == ["b", "end"]
    assert "goodbye" in walk.prompt.guidance and "Outer." not in walk.prompt.system


def test_a_state_opens_only_on_entry():
    walk = Walk({"a": state(go("b", "x")), "b": {"opening": "Ask about pets."}})
    walk.hear(x=1)
    assert "Ask about pets." in walk.prompt.guidance
    walk.hear()
    assert "Ask about pets." not in walk.prompt.guidance


def test_each_state_has_its_own_history_unless_it_is_carried_or_forgotten():
    def seen(*actions, **first):
        walk = Walk({"a": state(go("b", "x", *actions), **first), "b": state(go("a", "x"))})
        histories = []
        for x in (0, 1, 0, 0, 1):
            walk.hear(x=x)
            histories.append(walk.prompt.history)
        return histories[3:]

    assert seen() == [(2, 3), (1, 2)]
    assert seen({"do": "carry_history"}) == [(1, 2, 3), (1, 2)]
    assert seen(forget=True) == [(2, 3), ()]


def test_an_outer_state_forgets_when_it_is_entered_and_not_on_moves_within():
    inner = {"a": state(go("b", "x")), "b": state(go("a", "x"))}
    walk = Walk({"o": state(go("away", "y"), forget=True, states=inner), "away": state(go("o", "y"))})
    assert [walk.hear(x=1), walk.hear(x=1)] == ["b", "a"] and walk.prompt.history == (1,)
    assert [walk.hear(y=1), walk.hear(y=1)] == ["away", "a"] and walk.prompt.history == ()


def test_a_new_states_model_applies_at_once_and_keeps_its_memory():
    walk = Walk(
        {"a": state(go("b", "x")), "b": state(go("a", "x"), regulation="zurich")}, regulation="coaching"
    )
    walk.hear(x=1, success=-1)
    assert (walk.step.regulation, walk.step.behaviours["aggression"]) == ("zurich", 1)
    walk.hear(x=1, success=-1)
    assert walk.step.regulation == "coaching" and "aggression" not in walk.step.behaviours
    walk.hear(x=1)
    assert walk.step.levels["autonomy"] == -1


def test_emotions_steer_a_flow_only_where_they_are_on():
    states = {"a": state(go("b", "frustration > 0.4")), "b": {}}
    assert Walk(states).hear(adversarial=1, corrective=1) == "b"
    assert Walk(states, emotions_enabled=False).hear(adversarial=1, corrective=1) == "a"


def test_a_decision_reads_stored_text_whatever_its_case():
    states = {"a": state(go("b", None, EXTRACT)), "b": state(go("c", "notes.mood == 'sad'")), "c": {}}
    for mood, expected in (("Sad.", "c"), ("glad", "b"), ("x or True", "b")):
        walk = Walk(states)
        walk.hear()
        walk.state = walk.state.storing({"notes": {"mood": mood}})
        assert walk.hear() == expected


def test_a_crisis_fires_no_transition():
    assert Walk({"a": state(go("end", "x")), "end": END}).hear(x=1, crisis=1) == "a"


@given(
    st.lists(st.sampled_from(["{b}", "{a}", "{", "}", '"', "\n", "\\1", "\\g<0>", "%s", "é"])).map("".join)
)
def test_stored_text_is_quoted_and_never_filled_in(text):
    filled = fill("{a}|{b}", {"a": text, "b": "secret"})
    assert json.loads(filled.removesuffix('|"secret"')) == text
    assert "\n" not in filled


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=12))
def test_a_state_read_back_from_json_goes_on_in_the_same_way(messages):
    inner = {"a": state(go("b", "x", {"do": "carry_history"})), "b": state(go("a", "turns_in_state > 1"))}
    states = {"o": state(go("away", "y"), states=inner), "away": state(go("o", "x"), forget=True)}
    live, resumed = Walk(states), Walk(states)
    for x, y in messages:
        resumed.state = AgentState.model_validate_json(resumed.state.model_dump_json())
        assert live.hear(x=x, y=y) == resumed.hear(x=x, y=y)
        assert (live.state, live.prompt) == (resumed.state, resumed.prompt)
