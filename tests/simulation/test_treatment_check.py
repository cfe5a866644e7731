import pytest
from scipy import stats

from study import treatment_check
from study.treatment import freeze
from study.treatment_check import Arm, TreatmentCheck, check_treatment, measure_reply
from tests import standin


@pytest.mark.parametrize(
    ("reply", "questions", "apologies", "hedges"),
    [
        ("I’m sorry, that was my mistake. Shall we go on?", 1, 2, 0),
        ("I'm sorry to hear that. I am sorry that you feel that way.", 0, 0, 0),
        ("I won't apologise, and I am not sorry.", 0, 0, 0),
        ("Perhaps. I think it might rain, but I'm not sure.", 0, 0, 4),
        ("Really?! Why?? See example.org/a?b=1 for the mayor.", 2, 0, 0),
    ],
)
def test_reply_measures(reply, questions, apologies, hedges):
    counts = {"words": len(reply.split()), "questions": questions, "apologies": apologies, "hedges": hedges}
    assert measure_reply(reply) == counts


def test_intervals_are_students_and_welchs():
    first, second = [3, 9, 4, 12], [20, 22, 21]
    arms = {"a": first, "b": second, "one": [5]}
    check = TreatmentCheck({name: Arm(session_means={"words": values}) for name, values in arms.items()})
    mean, gap = check.mean("a", "words"), check.difference("a", "b", "words")
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    )
    assert str(check.difference("one", "b", "words")) == "-16.00"


def test_firings_neutral_sessions_and_replies_per_arm(lab, model_server, monkeypatch):
    def chat(regulation, condition, *turns):
        treatment = freeze(lab.config.agent_with({"regulation": regulation, "appraisal_mode": "ai"}))
        session = lab.begin("p", treatment, condition=condition)
        for scores, reply in turns:

            def respond(request, scores=scores, reply=reply):
                calm = {"coherence": 1, "engagement": 1}
                return standin.valid_answer(request.schema) | calm | scores if request.schema else reply

            model_server.responder = respond
            lab.say(session, "A message.")
        return lab.session(session.id)

    hostile = {"adversarial": 1, "corrective": 1}
    sessions = [
        chat("baseline", None, ({}, "This is wonderful, I love it!"), ({}, standin.blocked("Some words"))),
        chat("baseline", None, (hostile, "Sorry. Why? This is cut."), ({"crisis": 1}, None)),
        chat(
            "zurich", "firm", ({"zurich.success": -1}, "No."), ({"distress": 1}, "That is terrible and sad.")
        ),
        chat("zurich", "unused"),
    ]
    check = check_treatment(lab, sessions)
    assert list(check.arms) == ["baseline", "firm"]
    baseline, firm = check.arms.values()
    assert (baseline.sessions, baseline.turns, baseline.neutral_sessions, baseline.replies) == (2, 4, 1, 2)
    assert {key: count for key, count in baseline.fired_turns.items() if count} == {("rule", "direct", 1): 1}
    aggression = ("behaviour", "aggression", 1)
    assert (firm.fired_turns[aggression], firm.withheld_turns[aggression], firm.overridden_turns) == (1, 1, 1)
    assert firm.fired_turns["behaviour", "exploration", 1] == 0 and aggression not in baseline.fired_turns
    assert [check.mean("baseline", name).value for name in ("words", "questions", "apologies")] == [
        4,
        0.5,
        0.5,
    ]
    assert check.difference("firm", "baseline", "valence").value < 0

    monkeypatch.setattr(treatment_check, "VALENCE_SAMPLE", 1)
    sampled = check_treatment(lab, sessions)
    assert [arm.valence_replies for arm in sampled.arms.values()] == [1, 1]
    assert sampled == check_treatment(lab, sessions)
