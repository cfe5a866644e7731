import math
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.formula.api import mixedlm

from benchmarks.false_positives import findings, null_study
from study import UserError, dynamics
from study.analysis import exclusions, samples, series, summaries
from study.analysis.methods import methods_paragraph
from study.analysis.mixed_model import NoFit, fit_mixed_model
from study.analysis.statistics import compare
from study.analysis.what_if import WhatIf
from study.live.example import example_study
from study.live.rehearsal import rehearse
from study.store import queries, tables
from tests.results.fabricating import add_session

PUBLISHED = """.4934 .3164 .2846 .4084 .4908 .5998 .7518 .782 .8112
.8504 .768 .7708 .6076 .4528 .3324 .4566 .4872 .6112"""


def test_dynamics_match_the_published_values():
    found = dynamics(map(float, PUBLISHED.split()))
    expected = (0.570856, 0.183469, 0.0115513, 0.827922, (0.107956 + 0.033748) / 2, 0.050622)
    assert astuple(found) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "defined"),
    [([], 0), ([0.3, None, math.nan], 1), ([0.1] * 7, 3), ([0.1, 0.7], 3), ([0.1, 0.1, 0.7, 0.7], 4)],
)
def test_undefined_measures_are_nan(values, defined):
    assert [not math.isnan(value) for value in astuple(dynamics(values))] == [i < defined for i in range(6)]


@given(st.lists(st.integers(0, 1000).map(lambda value: value / 1000), min_size=1, max_size=30))
def test_a_shift_moves_only_the_mean(values):
    plain, shifted = astuple(dynamics(values)), astuple(dynamics(value + 2 for value in values))
    assert shifted == pytest.approx((plain[0] + 2, *plain[1:]), abs=1e-6, nan_ok=True)


def test_comparisons_agree_with_scipy_and_count_people_once():
    a, b = [1.0, 2, 3, 4], [3.0, 5, 7, 9, 11]
    rows = [(f"a{i}", "a", y) for i, y in enumerate(a)] + [(f"b{i}", "b", y) for i, y in enumerate(b)]
    rows += [("a0", "a", 0), ("a0", "a", 2), ("both", "a", 50), ("both", "b", 50)]
    table = pd.DataFrame(rows, columns=["participant", "condition", "y"]).assign(
        flat=1.0, z=lambda t: -t["y"]
    )
    y, flat, _ = compare(table, ["y", "flat", "z"]).itertuples()
    welch = stats.ttest_ind(b, a, equal_var=False)
    assert (y.n_a, y.n_b, y.t, y.df, y.p) == pytest.approx((4, 5, welch.statistic, welch.df, welch.pvalue))
    assert (y.difference_low, y.difference_high) == pytest.approx(tuple(welch.confidence_interval()))
    assert y.g == pytest.approx(4.5 / math.sqrt(45 / 7) * 8 / 9)
    assert y.p_holm == pytest.approx(2 * y.p)
    assert math.isnan(flat.p) and "no variation" in flat.note


def test_without_an_effect_about_one_test_in_twenty_is_significant():
    seeded = np.random.default_rng(2)
    rates = pd.DataFrame([findings(null_study(seeded), mixed=False) for _ in range(150)]).astype(float).mean()
    assert 0.025 < rates.filter(like="Welch").iloc[:6].mean() < 0.075
    assert rates["Welch, any of the six after Holm"] < 0.09
    assert rates.filter(like="pooled").item() > 0.3


@pytest.mark.filterwarnings("ignore:The MLE may be")
def test_the_mixed_model_is_statsmodels_formula_and_finds_a_real_slope():
    study = null_study(np.random.default_rng(0))
    study["value"] += 0.03 * study["turn"] * (study["condition"] == "b")
    terms = fit_mixed_model(study).terms
    centred = study.assign(turn=study["turn"] - 6.5)
    plain = mixedlm("value ~ turn * condition", centred, groups="participant", re_formula="~turn").fit(
        method="powell"
    )
    order = ["Intercept", "turn", "condition[T.b]", "turn:condition[T.b]"]
    assert terms["estimate"].tolist() == pytest.approx(plain.fe_params[order].tolist(), abs=1e-5)
    assert terms["se"].tolist() == pytest.approx(plain.bse_fe[order].tolist(), rel=0.02)
    assert terms["low"][3] < 0.03 < terms["high"][3] and terms["p_holm"][3] < 0.001


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda study: study.query("participant < 8"), "'a' has 4"),
        (lambda study: study.query("turn < 3"), "Too little data"),
        (lambda study: study.query("condition == 'a'"), "two conditions"),
        (lambda study: study.assign(value=study["turn"] / 20), "same values"),
    ],
)
def test_the_mixed_model_says_when_it_cannot_be_fitted(change, message):
    with pytest.raises(NoFit, match=message):
        fit_mixed_model(change(null_study(np.random.default_rng(0))))


def test_packed_series_follow_their_session(each_database, lab):
    session, dataset = lab.start("ann"), samples.Dataset("lab", None)
    for text in ("You're completely wrong", "Sorry, you were right."):
        lab.say(session, text)
        turns = samples.trajectories(lab, dataset, samples.members(lab, dataset), "emotion")
        assert turns["emotion_frustration"].tolist() == [
            t.emotions["frustration"] for t in lab.turns(session)
        ]
    assert samples.trajectories(lab, dataset, samples.members(lab, dataset), "behaviour").empty
    assert not samples.members(lab, dataset)["completed"].item()
    lab.end(session.id, "researcher")
    series.pack_if_ended(lab.database, session.id)
    assert samples.members(lab, dataset)["completed"].item()
    with lab.database.write() as connection:
        packed = series.pack(connection, session.id)
        connection.execute(tables.sessions.delete())
        series.save(connection, packed)
        assert not connection.execute(sa.select(series.series)).all()


def test_an_exclusion_is_a_recorded_flag(lab):
    session = add_session(lab, "ann")
    with pytest.raises(UserError, match="reason"):
        exclusions.exclude(lab, session.id, " ")
    exclusions.exclude(lab, session.id, "Pilot")
    lab.logs.flush()
    assert pd.read_csv(lab.logs.paths(session)[1])["excluded"].tolist() == [1] * 4
    assert "excluded 1 of 1 sessions (Pilot: 1)" in methods_paragraph(lab, samples.Dataset("lab", None))
    exclusions.include_again(lab, session.id)
    with lab.database.read() as connection:
        assert [e.kind for e in queries.load_events(connection, session.id)] == ["excluded", "included_again"]
    assert lab.session(session.id).excluded_reason is None


def test_what_if_equals_a_live_session_under_those_settings(lab, model_server):
    changes = {"regulation": "big-five", "gain": 1.0, "signals": {"cooperative": {"anchors": ["Bananas."]}}}
    # One sentence, which no rule shortens, so that both sessions have the same context.
    model_server.script(*["I see."] * 6)
    sessions = [lab.start("ann", detection_mode="uai", **settings) for settings in ({}, changes)]
    for text in ("I love parties and new ideas.", "You're completely wrong", "Bananas."):
        for session in sessions:
            lab.say(session, text)
    calls = len(model_server.requests)
    assert all(t.actual == t.replayed and not t.rescored for t in WhatIf(lab, {}).replay(sessions[0].id))
    replayed, (then, live) = WhatIf(lab, changes).replay(sessions[0].id), map(lab.turns, sessions)
    assert [turn.replayed for turn in replayed] == [turn.record.step for turn in live]
    assert [turn.differs for turn in replayed] == [
        a.record.prompt != b.record.prompt for a, b in zip(then, live, strict=True)
    ]
    assert set(replayed[0].rescored) == {"cooperative", *summaries.BIG_FIVE}
    assert len(model_server.requests) == calls


def test_a_rehearsed_study_is_summarised_from_its_frozen_settings(each_database, lab, write_config):
    write_config({"study": example_study() | {"chat": {"least_turns": 1, "most_turns": 3}}})
    rehearse(lab, 8, lambda session, say, least, most: say("I love meeting people."))
    write_config({"gain": 3})
    [dataset] = samples.datasets(lab)
    members = samples.members(lab, dataset)
    assert members["completed"].all()
    reports = summaries.self_reports(lab, dataset, members)
    assert compare(reports, ["after: post_chat.rapport"])[["n_a", "n_b"]].values.tolist() == [[4, 4]]
    assert summaries.recorded_big_five(samples.trajectories(lab, dataset, members, "signal")).empty
    detected = summaries.detect_big_five(lab, members, lambda done, total: None)
    reported = summaries.mini_ipip(reports)
    assert summaries.big_five_agreement(detected, reported)["n"].tolist() == [8] * 5
    assert summaries.big_five_agreement(-reported, reported)["r"].tolist() == pytest.approx([-1] * 5)
    health = summaries.reply_health(
        lab, dataset, members, samples.trajectories(lab, dataset, members, "chat")
    )
    assert health[["turns", "turns_failed", "calls"]].values.tolist() == [[4, 0, 4], [4, 0, 8]]
    methods = methods_paragraph(lab, dataset)
    for fact in (
        "simulated",
        "blocks of 4",
        "'control' (4 assigned, 4 completed)",
        "gain of 0.5",
        "stand-in-001",
    ):
        assert fact in methods
