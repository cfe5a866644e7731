import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cai import AgentState, advance
from cai.history import MOST_TURNS, Exchange, fit
from cai.prompt import compose
from cai.rules import first_sentences
from cai.step import signals_for
from regulation import shipped_models
from study.config import build_config, config_path


def agent(**source):
    return build_config(source, config_path()).agent


DEFAULT = agent()
HOSTILE = {"adversarial": 1, "corrective": 1}


def take(settings, state=None, **scores):
    state = state or AgentState()
    quiet = {name.rpartition(".")[2]: 0 for name in signals_for(state, settings)} | {
        "coherence": 1,
        "engagement": 1,
    }
    state, step = advance(state, quiet | scores, settings)
    return state, step, compose(state, step, settings, [], 10_000)


def test_the_published_worked_example():
    _, step, prompt = take(DEFAULT, adversarial=0.85, corrective=0.74, confirming=0.05)
    assert step.emotions["frustration"] == pytest.approx(0.51, abs=0.005)
    assert step.emotions["confidence"] == pytest.approx(0.62, abs=0.01)
    assert step.rules == ("direct",)
    assert prompt.max_sentences == 2


def test_an_emotion_cools_halfway_in_its_half_life():
    state = AgentState(emotions={"frustration": 1.0})
    for _ in range(int(DEFAULT.emotions["frustration"].half_life)):
        state, *_ = take(DEFAULT, state)
    assert state.emotions["frustration"] == pytest.approx(0.6, abs=1e-5)


def test_replies_get_terser_as_frustration_grows():
    state, _, first = take(DEFAULT, **HOSTILE)
    _, _, second = take(DEFAULT, state, **HOSTILE)
    assert (first.max_sentences, second.max_sentences) == (2, 1)


@pytest.mark.parametrize("emotions", [True, False])
@pytest.mark.parametrize("regulation", ["baseline", "zurich"])
def test_emotions_and_regulation_switch_independently(emotions, regulation):
    settings = agent(emotions_enabled=emotions, regulation=regulation)
    _, step, prompt = take(settings, success=-1, **HOSTILE)
    assert step.emotions["frustration"] == pytest.approx(0.6)
    assert (settings.rules["direct"].instruction in prompt.guidance) == emotions
    firm = settings.regulation_models["zurich"].behaviours["aggression"].extensions["1"]
    assert (firm in prompt.guidance) == (regulation == "zurich")


@pytest.mark.parametrize("emotions", [True, False])
@pytest.mark.parametrize("regulation", list(shipped_models()))
def test_safety_applies_in_every_arm(regulation, emotions):
    settings = agent(regulation=regulation, emotions_enabled=emotions)
    model = settings.regulation_models[regulation]
    for value in (1, -1):
        scores = {name: value if trait.bipolar else max(value, 0) for name, trait in model.detections.items()}
        _, step, prompt = take(settings, distress=0.9, **HOSTILE, **scores)
        harsh = [name for name, value in step.behaviours.items() if value in model.behaviours[name].harsh]
        assert step.overrides == ("distress", *harsh, *(["direct"] if emotions else []))
        assert prompt.max_sentences is None
        assert settings.safety.distress_instruction in prompt.guidance
        for name in harsh:
            assert model.behaviours[name].extensions[str(step.behaviours[name])] not in prompt.guidance
        assert take(settings, crisis=0.9, **scores)[1].crisis


def test_a_crisis_is_not_taken_for_a_wish_to_leave():
    settings = agent(flow="check-in")
    assert take(settings, wants_to_stop=1)[1].flow_state == "goodbye"
    assert take(settings, wants_to_stop=1, crisis=1)[1].flow_state == "check-in"


@given(
    st.lists(st.fixed_dictionaries(dict.fromkeys(DEFAULT.signals, st.floats(0, 1))), min_size=1, max_size=8)
)
def test_state_survives_storage_and_no_number_enters_a_prompt(messages):
    live = stored = AgentState()
    for scores in messages:
        live, step, prompt = take(DEFAULT, live, **scores)
        stored = AgentState.model_validate_json(take(DEFAULT, stored, **scores)[0].model_dump_json())
        assert stored == live
        assert all(0 <= level <= 1 for level in step.emotions.values())
        assert not re.search(r"\d", prompt.system + prompt.guidance)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("No. It is Lima. Next?", "No."),
        (
            "Dr. Smith paid 3.50 for it, e.g. for tea. Then she left.",
            "Dr. Smith paid 3.50 for it, e.g. for tea.",
        ),
        ('He said "stop!" We did.', 'He said "stop!"'),
        ("Try this:\n1. Sleep more.\n2. Walk.", "Try this:\n1. Sleep more."),
        ("- one\n- two", "- one"),
        ("好。再见。", "好。"),
        ("Well... maybe so. Or not.", "Well... maybe so."),
        ("One sentence only. ", "One sentence only. "),
    ],
)
def test_replies_are_cut_at_a_sentence_end(text, first):
    assert first_sentences(text, 1) == first


@given(st.text("aB .!?\n1", max_size=40), st.integers(1, 3))
def test_where_a_stream_is_cut_does_not_depend_on_its_chunks(text, count):
    for end in range(len(text)):
        if (cut := first_sentences(text[:end], count)) != text[:end]:
            assert first_sentences(text, count) == cut
    assert text.startswith(first_sentences(text, count))


def test_history_keeps_the_latest_turns_and_its_start_moves_rarely():
    starts = set()
    for turn in range(2, 101):
        earlier = [Exchange(number, "x" * 50, "y" * 50) for number in range(max(1, turn - MOST_TURNS), turn)]
        kept = fit(earlier, 2500, turn)
        assert kept == earlier[-len(kept) :]
        assert min(12, turn - 1) <= len(kept) <= 25
        starts.add(kept[0].number)
    assert len(starts) <= 12
