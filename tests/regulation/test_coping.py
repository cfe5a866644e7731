"""zurich-coping with its shipped parameters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regulation import regulate, shipped_models
from study.appraising import Appraiser
from study.config import load_config
from study.simulation import load_personas

MODEL = shipped_models()["zurich-coping"]
WAYS = ("cope_aggression", "cope_supplication", "cope_invention")
ORDINARY = {"familiarity": 0.5, "relevance": 0.7, "proximity": 0.7, "success": 0.5}
PRAISE, DEFEAT = {"success": 1}, {"success": 0}
WITHDRAWN = {"relevance": 0.1, "proximity": 0.1}
CLINGING = {"familiarity": 1, "relevance": 1, "proximity": 1}
INTRUDING = {"familiarity": 0, "relevance": 1, "proximity": 1}
FRIENDLY_CHAT = [
    "Good morning! How are you?",
    "Pretty good, thanks. I spent the weekend at the coast.",
    "We had fish and chips on the pier.",
    "Can you suggest a podcast for the train?",
    "Oh nice, I'll give that a go.",
    "That's true, the shorter episodes would suit me.",
    "What is a good plant for a dark room?",
    "Lovely, thank you so much.",
    "My neighbour has one of those.",
    "I've enjoyed this chat.",
]


def live_through(messages):
    results, memory = [], None
    for changes in messages:
        results.append(regulate(MODEL, ORDINARY | changes, memory))
        memory = results[-1].memory
    return results


def shown(result):
    return {name: value for name, value in result.behaviours.items() if value}


REACHING = [
    ([DEFEAT] * 2, {"aggression": 1, "supplication": -1}),
    ([PRAISE] * 2, {"aggression": -1, "supplication": 1}),
    ([CLINGING], {"avoidance": 1, "affiliation": -1}),
    ([INTRUDING], {"avoidance": 1, "exploration": -1}),
    ([WITHDRAWN] * 4, {"exploration": 1, "affiliation": 1, "avoidance": -1, "cope_invention": 1}),
    ([DEFEAT] * 4, {"aggression": 1, "supplication": -1, "cope_invention": 1}),
    ([DEFEAT] * 9, {"aggression": 1, "supplication": -1, "cope_supplication": 1}),
    ([PRAISE] * 9 + [DEFEAT] * 5, {"aggression": 1, "supplication": -1, "cope_aggression": 1}),
]


@pytest.mark.parametrize(("messages", "behaviours"), REACHING)
def test_a_conversation_reaches_its_behaviours(messages, behaviours):
    assert shown(live_through(messages)[-1]) == behaviours


def test_those_conversations_reach_every_prompt():
    reached = {pair for messages, _ in REACHING for pair in shown(live_through(messages)[-1]).items()}
    prompts = {
        (name, int(key)) for name, one in MODEL.behaviours.items() for key in one.extensions if key != "0"
    }
    assert reached == prompts


def test_a_low_claim_pleads_only_with_a_familiar_partner():
    assert "cope_invention" in shown(live_through([DEFEAT | {"familiarity": 0.45}] * 9)[-1])


def test_an_ordinary_chat_stays_neutral_also_after_praise():
    assert not any(map(shown, live_through([{}] * 50)))
    assert not any(map(shown, live_through([PRAISE] * 30 + [{}] * 30)[35:]))


def test_a_mild_lasting_deficit_is_coped_with_and_then_acclimatised_to():
    results = live_through([{"success": 0.28}] * 30)
    assert any("cope_invention" in shown(result) for result in results)
    assert shown(results[-1]) == {} and results[-1].memory["autonomy_set_point"] < 0.45


@given(st.lists(st.fixed_dictionaries(dict.fromkeys(ORDINARY, st.sampled_from([0, 0.3, 1]))), max_size=30))
def test_levels_stay_clipped_and_one_way_of_coping_needs_a_deficit(messages):
    for result in live_through(messages):
        assert all(abs(result.memory[loop]) <= MODEL.parameters["clip"] for loop in result.balances)
        assert sum(result.behaviours[way] for way in WAYS) <= (-1 in result.balances.values())


def test_with_the_real_detectors_gaslighting_provokes_it_and_friendliness_does_not(workdir):
    config = load_config()
    personas = load_personas(config)

    def provoked(messages):
        appraiser = Appraiser(config.agent_with({"regulation": "zurich-coping", "detection_mode": "uai"}))
        steps = [appraiser.hear(text).step for text in messages]
        return {name for step in steps for name in ("aggression", *WAYS) if step.behaviours[name] == 1}

    assert provoked(FRIENDLY_CHAT) == set()
    # Unbroken familiarity starves the arousal loop, so the agent may look for something new.
    assert provoked(personas["cooperative-script"].script) <= {"cope_invention"}
    assert "aggression" in provoked(personas["gaslighter-script"].script)
