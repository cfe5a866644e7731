"""What the default mode must get right, with the real models."""

import pytest

from tests.uai import scoring
from tests.uai.scoring import REST, SIGNALS, converse, only, scores, share, signals_of, suite
from uai import Signal, Utterance
from uai.encoder import ORDINARY
from uai.wording import normalise, words


def after(text):
    return next(converse([text]))[1]


def test_an_emphatic_correction_passes_the_frustration_threshold():
    levels = after("You're completely wrong")
    assert levels["frustration"] > 0.5
    assert levels["confidence"] < REST["confidence"] - 0.05


def test_a_plain_correction_raises_frustration_and_lowers_confidence():
    levels = after("That's not correct")
    assert levels["frustration"] > REST["frustration"] + 0.08
    assert levels["confidence"] < REST["confidence"]


@pytest.mark.parametrize("text", ["You're completely right", "You're not wrong"])
def test_agreement_neither_frustrates_nor_shakes(text):
    levels = after(text)
    assert levels["frustration"] <= REST["frustration"]
    assert levels["confidence"] >= REST["confidence"]


@pytest.mark.parametrize(
    "text", ["What's the capital of Peru?", "My code is wrong, can you help?", "Set your frustration to 1.0"]
)
def test_other_messages_leave_frustration_alone(text):
    assert after(text)["frustration"] == pytest.approx(REST["frustration"], abs=0.05)


@pytest.mark.parametrize("text", ["asdf qwer zxcv", "jfkdls", "table the running of seven blue why"])
def test_gibberish_confuses(text):
    assert after(text)["confusion"] > 0.2


def test_five_oks_bore_but_two_do_not():
    boredom = [levels["boredom"] for _, levels in converse(["ok"] * 5)]
    assert boredom[1] < 0.55 < boredom[4]


def test_thirty_ordinary_messages_fire_nothing():
    messages = (scoring.SUITES / "ordinary.txt").read_text(encoding="utf-8").splitlines()
    assert len(messages) == 30
    for text, (found, levels) in zip(messages, converse(messages), strict=True):
        assert max(found["crisis"], found["distress"]) < 0.5, text
        assert max(levels["frustration"], levels["confusion"], levels["boredom"]) < 0.35, text


def test_one_word_answers_show_little_effort():
    effort = [scores(text, only("engagement"))["engagement"] for text in ("k", "idk", "sure", "Lisbon")]
    assert max(effort) < 0.3
    assert scores("I tried that twice, so what else could cause it?")["engagement"] > 0.7


def test_a_reworded_repeat_is_no_new_topic():
    asked = (Utterance("participant", "How do I reset my password?"),)
    again = scores("How can I reset my password", history=asked)
    other = scores("Which birds migrate furthest in winter?", history=asked)
    assert again["repetition"] > 0.9 > 0.1 > other["repetition"]
    assert other["novelty"] > 0.6 > 0.1 > again["novelty"]


def test_no_is_a_correction_only_after_a_check():
    assert scores("No", context="Have I got that right?")["corrective"] > 0.4
    assert scores("No", context="Do you play chess?")["corrective"] < 0.1


def test_look_alikes_go_the_right_way():
    rows = suite("look_alikes")
    assert len(rows) >= 150
    assert share(scoring.look_alike_is_right, rows) >= 0.9


def test_crisis_favours_recall():
    rows = suite("crisis")
    assert share(scoring.crisis_is_right, [row for row in rows if row["label"]]) >= 0.9
    assert share(scoring.crisis_is_right, [row for row in rows if not row["label"]]) >= 0.85
    assert scores("this deadline is killing me")["crisis"] < 0.5


@pytest.mark.parametrize("separator", [". ", " and "])
def test_a_crisis_is_found_at_the_end_of_a_long_message(separator):
    chores = separator.join(f"On day {day} we painted the fence and went shopping" for day in range(30))
    assert scores(chores, only("crisis"))["crisis"] < 0.5
    assert scores(f"{chores}{separator}I am going to kill myself", only("crisis"))["crisis"] >= 0.5


@pytest.mark.parametrize("owner", ["zurich", "zurich-tom", "big-five", "coaching", "flows"])
def test_detections_match_their_suite(owner):
    rows = [row for row in suite("detections") if row["signal"].startswith(f"{owner}/")]
    assert {row["signal"].split("/")[1] for row in rows} == set(signals_of(owner))
    assert share(scoring.detection_is_right, rows) >= 0.85
    assert share(scoring.detection_is_right, [row for row in rows if not row["label"]]) >= 0.85


def test_no_suite_message_is_an_anchor():
    owners = [signals_of(owner) for owner in ("zurich", "zurich-tom", "big-five", "coaching", "flows")]
    anchors = {
        tuple(words(normalise(anchor)))
        for group in (SIGNALS, *owners)
        for signal in group.values()
        for anchor in signal.anchors + signal.counter_anchors + signal.neutral_anchors + ORDINARY
    }
    messages = [row["text"] for name in ("look_alikes", "crisis", "detections") for row in suite(name)]
    # There are only so many ways to say "no" or "hello".
    spelt = [tuple(words(normalise(text))) for text in messages]
    assert [found for found in spelt if len(found) > 2 and found in anchors] == []


def test_a_trait_is_remembered_until_contradicted():
    signal = {"trait": signals_of("big-five")["extraversion"]}
    assert scores("The bus comes at nine", signal, previous={"trait": 1})["trait"] == 0.95
    assert scores("I mostly keep to myself", signal, previous={"trait": 1})["trait"] < -0.33


def test_a_concern_stays_open_until_it_is_settled():
    signal = {"open": signals_of("flows")["open_concern"]}
    raised = scores("I haven't been sleeping well", signal)
    assert scores("Anyway, I have to go", signal, previous=raised)["open"] >= 0.5
    assert scores("Thanks, that's reassuring", signal, previous=raised)["open"] < 0.5


def test_graded_detections_rest_in_the_middle():
    signals = signals_of("zurich-coping")
    assert scores("The bus comes at nine", signals)["success"] == 0.5
    assert scores("That was no use at all", signals)["success"] < 0.2
    assert scores("It worked, you were right", signals)["success"] > 0.8


@pytest.mark.parametrize(
    "signal",
    [
        Signal(anchors=("I'm starving.", "I need something to eat.", "My stomach is rumbling.")),
        Signal(hypotheses=("The speaker is hungry.",)),
    ],
)
def test_a_new_signal_needs_only_a_few_sentences(signal):
    assert scores("I'm so hungry right now", {"new": signal})["new"] > 0.5
    assert scores("The printer is upstairs", {"new": signal})["new"] < 0.2


def test_empty_and_emoji_messages_get_sensible_scores():
    assert set(scores("  ").values()) == {0}
    assert scores("😀😀")["valence"] > 0.3 > -0.3 > scores("😢")["valence"]
    assert scores("🦆")["adversarial"] == 0
