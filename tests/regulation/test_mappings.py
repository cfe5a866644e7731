"""Each shipped mapping over all its inputs, against the published formulas written out again here."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regulation import regulate, shipped_models

MODELS = shipped_models()
SIGNS = (-1, 0, 1)
ZURICH_BEHAVIOURS = ["aggression", "supplication", "exploration", "avoidance", "affiliation"]
ZURICH = (["familiarity", "relevance", "proximity", "success"], ZURICH_BEHAVIOURS)
COACHING = (
    ["focus", "emotional_stability", "restlessness", "time_management", "social_interaction"],
    ["encouragement", "grounding", "reinforcement", "reflection", "listening"],
)
NAMES = {
    "zurich": ZURICH,
    "zurich-tom": ZURICH,
    "big-five": (
        ["openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism"],
        ZURICH_BEHAVIOURS,
    ),
    "coaching": COACHING,
    "coaching-guarded": COACHING,
}
TANKS = ("dependency", "enterprise", "autonomy")


def behave(model, detections, tanks=None):
    inputs, outputs = NAMES[model]
    memory = dict(zip(TANKS, tanks, strict=True)) if tanks else None
    result = regulate(MODELS[model], dict(zip(inputs, detections, strict=True)), memory)
    assert list(result.behaviours) == outputs
    return tuple(result.behaviours.values())


def sign(value):
    return max(-1, min(1, value))


def guarded(first, second):
    return {(-1, -1): 1, (1, 1): -1}.get((first, second), 0)


@pytest.mark.parametrize(
    ("model", "detections", "tanks", "behaviours"),
    [
        ("zurich", (0, 0, 0, 0), (1, -1, -1), (1, -1, 1, -1, -1)),
        ("zurich", (0, 0, 0, 0), (0, 0, -1), (1, -1, 0, 0, 0)),
        ("big-five", (-1, 1, -1, 1, 1), None, (1, -1, 1, 1, 1)),
        ("coaching", (-1, -1, 1, -1, 0), None, (1, -1, 1, 1, 0)),
        ("coaching-guarded", (-1, -1, -1, -1, 0), None, (1, 1, -1, 1, 0)),
    ],
)
def test_published_values(model, detections, tanks, behaviours):
    assert behave(model, detections, tanks) == behaviours


@pytest.mark.parametrize(("model", "stance"), [("zurich", -1), ("zurich-tom", 1)])
def test_zurich_over_all_detections_and_balances(model, stance):
    for detections, tanks in product(product(SIGNS, repeat=4), product(SIGNS, repeat=3)):
        familiarity, relevance, proximity, success = detections
        supply = familiarity * relevance * proximity
        d, e, a = sign(tanks[0] + supply), sign(tanks[1] - supply), sign(tanks[2] + success)
        assert behave(model, detections, tanks) == (stance * a, -stance * a, -e, e * d, -d)


def test_big_five_over_all_detections():
    for o, c, e, a, n in product(SIGNS, repeat=5):
        assert behave("big-five", (o, c, e, a, n)) == (e * -a, a * -c, o * e, -o * n, a * n)


def test_both_coaching_models_over_all_detections():
    for detections in product(SIGNS, repeat=5):
        focus, stability, calm, time, social = detections
        published = (-stability, focus * calm, focus * time, stability * time, -social)
        reinforcement = 1 if (focus, time) == (1, 1) else -focus * time
        original = (-stability, guarded(focus, calm), reinforcement, guarded(stability, time), -social)
        assert behave("coaching", detections) == published
        assert behave("coaching-guarded", detections) == original


def test_baseline_adds_nothing():
    assert regulate(MODELS["baseline"], {}).behaviours == {}


@given(st.lists(st.tuples(*[st.sampled_from(SIGNS)] * 4), min_size=1, max_size=20))
def test_zurich_tanks_add_up_and_never_give_avoidance_from_a_balanced_start(turns):
    memory = None
    for detections in turns:
        result = regulate(MODELS["zurich"], dict(zip(ZURICH[0], detections, strict=True)), memory)
        memory = result.memory
        assert result.behaviours["avoidance"] != 1
    assert memory["dependency"] == -memory["enterprise"] == sum(f * r * p for f, r, p, _ in turns)
    assert memory["autonomy"] == sum(success for *_, success in turns)


def test_a_weak_score_is_no_evidence():
    weak, strong = (behave("coaching", (0, score, 0, 0, 0))[0] for score in (-0.32, -0.33))
    assert (weak, strong) == (0, 1)


@pytest.mark.parametrize("name", NAMES)
def test_every_value_has_a_prompt_and_every_detection_a_question(name):
    for behaviour in MODELS[name].behaviours.values():
        assert len({behaviour.extension(value) for value in SIGNS} - {""}) == 3
    assert list(MODELS[name].detections) == NAMES[name][0]
    assert all(trait.question and trait.counter_anchors for trait in MODELS[name].detections.values())
