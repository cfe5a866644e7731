import json
import shutil
import sys

import pandas as pd
import pytest

from study import UserError
from study.export.selection import Selection
from study.export.verification import Mismatch, verify
from study.export.writing import export
from study.store import queries
from study.treatment import freeze
from tests.results.fabricating import add_session

TURNS = "data/table-turns_data.csv"


@pytest.fixture
def bundle(lab, workdir):
    add_session(lab, "ann", changes={"regulation": "zurich-coping"})
    export(lab, workdir / "b", "bundle", Selection())
    return workdir / "b"


def edit(path, change):
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    change(table).to_csv(path, index=False)


def test_live_sessions_verify_across_changes_of_settings_and_flows(lab, workdir):
    flow = {
        "states": {
            "ask": {"transitions": [{"to": "wait", "actions": [{"do": "summarise", "store": "gist"}]}]},
            "wait": {"transitions": [{"to": "on", "when": "gist != ''"}]},
            "on": {"regulation": "coaching"},
        }
    }
    session = lab.start("ann", regulation="zurich", detection_mode="uai")
    lab.say(session, "You're completely wrong")
    for changes in ({"regulation": "big-five", "gain": 1}, {"flow": "own", "flows": {"own": flow}}):
        lab.change_settings(session.id, freeze(lab.config.agent_with(changes)))
        lab.say(session, "That is still not right.")
        lab.say(session, "I want to kill myself" if "gain" in changes else "Fine.")
    assert lab.turns(session)[-1].record.step.flow_state == "on"
    lab.end(session.id, "researcher")
    for form in ("bundle", "csv"):
        export(lab, workdir / form, form, Selection())
        assert verify(workdir / form).turns == 5


def test_a_turn_that_was_never_appraised_is_counted(lab, workdir):
    session = add_session(lab, "ann")
    with lab.database.write() as connection:
        queries.update_turn(connection, lab.turns(session)[-1], raw_record=None, status="pending")
    export(lab, workdir / "b", "bundle", Selection())
    assert "3 turns in 1 sessions follow" in str(verify(workdir / "b"))


@pytest.mark.parametrize(
    ("column", "cell", "named"),
    [
        ("emotion_frustration", "0.999", "emotion_frustration"),
        ("emotion_boredom", "", "emotion_boredom"),
        ("signal_adversarial", "0.999", "emotion_frustration"),
        ("signal_adversarial", "nan", "signal_adversarial"),
        ("signal_crisis", "", "signal_crisis"),
        ("behaviour_aggression", "7", "behaviour_aggression"),
        ("rules", "invented", "rules"),
        ("condition", "other", "condition"),
    ],
)
def test_the_first_difference_is_named(bundle, column, cell, named):
    edit(bundle / TURNS, lambda table: table.assign(**{column: table[column].mask(table.index >= 2, cell)}))
    with pytest.raises(Mismatch, match=f"turn 3, column {named}:"):
        verify(bundle)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(index=1), "turn 2 should come here"),
        (lambda table: table.drop(index=3), "counts 4 turns"),
        (lambda table: table.drop(columns="emotion_boredom"), "emotion_boredom: the table is missing"),
        (lambda table: table.assign(settings_hash="../../config"), "is not in"),
    ],
)
def test_missing_parts_are_noticed(bundle, change, message):
    edit(bundle / TURNS, change)
    with pytest.raises(Mismatch, match=message):
        verify(bundle)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"gain": 0.6}, "turn 1, column emotion_"), ({"base_prompt": "Other"}, "its hash")],
)
def test_altered_settings_are_noticed(bundle, change, message):
    [file] = (bundle / "settings").iterdir()
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(Mismatch, match=message):
        verify(bundle)


def test_redacted_text_still_verifies(bundle):
    edit(bundle / TURNS, lambda table: table.assign(text="[removed]"))
    assert verify(bundle).turns == 4


def test_own_classes_run_and_a_bundles_never_do(lab, workdir, write_config, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (workdir / "verified_model.py").write_text("from regulation import Regulator\nclass Own(Regulator): ...")
    own = {"extends": "zurich", "python": "verified_model:Own"}
    write_config({"regulation": "own", "regulation_models": {"own": own}})
    add_session(lab, "ann")
    export(lab, workdir / "b", "bundle", Selection())
    assert verify(workdir / "b").turns == 4

    for name in ("config.json", "verified_model.py"):
        shutil.move(workdir / name, workdir / "b")
    del sys.modules["verified_model"]
    for place in (workdir, workdir / "b"):
        monkeypatch.chdir(place)
        with pytest.raises(UserError, match="runs no code"):
            verify(workdir / "b")
    assert "verified_model" not in sys.modules
