import csv
import sys

import pytest

from regulation import regulate
from regulation.formulas import FormulaError, evaluate
from study.config import ConfigError, load_config
from study.export.turn_columns import turn_columns

HURRY = {"question": "Are they in a hurry?", "anchors": ["Quick, please."], "poles": ["relaxed", "hurried"]}
OWN = {
    "detections": {"hurry": HURRY},
    "needs": {"patience": {"change": "-hurry", "start": 1}},
    "behaviours": {"brevity": {"formula": "-patience", "extensions": {"1": "Keep it brisk."}, "harsh": [1]}},
}
COUNTING = """
from regulation import Regulation, Regulator

class Counting(Regulator):
    def step(self, detections, memory):
        seen = memory.get("seen", 0) + (detections["hurry"] == 1)
        return Regulation(behaviours={"brevity": int(seen >= 2)}, memory={"seen": seen})

class Wrong(Regulator):
    def step(self, detections, memory):
        return Regulation(behaviours={"brevity": 7})
"""


def with_formula(formula):
    return OWN | {"behaviours": {"brevity": {"formula": formula, "extensions": {}}}}


def in_python(name):
    behaviours = {"brevity": {"extensions": {"1": "Keep it brisk."}}}
    return {"python": name, "detections": {"hurry": HURRY}, "behaviours": behaviours}


@pytest.fixture
def own_module(workdir, monkeypatch):
    (workdir / "counting_model.py").write_text(COUNTING)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("counting_model", None)


@pytest.mark.parametrize("model", [OWN, in_python("counting_model:Counting")], ids=["json", "python"])
def test_an_own_model_reaches_the_prompt_the_log_and_the_codebook(
    model, own_module, write_config, lab, model_server
):
    write_config({"regulation_models": {"mine": model}})
    model_server.responder = lambda request: request.schema and dict.fromkeys(request.schema["required"], 1)
    session = lab.start("p", regulation="mine")
    turns = [lab.say(session, "What is the time?") for _ in range(2)]
    assert ["Keep it brisk." in turn.record.prompt.guidance for turn in turns] == [False, True]
    assert "Keep it brisk." in model_server.requests[-1].system
    lab.logs.close()
    with lab.logs.paths(session)[1].open(encoding="utf-8-sig") as log:
        rows = [
            (row["regulation"], row["detect_hurry"], row["behaviour_brevity"]) for row in csv.DictReader(log)
        ]
    assert rows == [("mine", "1", "0"), ("mine", "1", "1")]
    codebook = {
        column.name: column.description for column in turn_columns([lab.settings(session.settings_hash)])
    }
    assert "1 hurried, -1 relaxed" in codebook["detect_hurry"]


def test_an_extension_replaces_only_what_it_names(write_config):
    changes = {
        "aggression": {"formula": "0"},
        "affiliation": {"extensions": {"1": "Be kind."}},
        "avoidance": None,
    }
    child = {"extends": "zurich", "behaviours": changes, "needs": {"autonomy": {"claim": 2}}}
    grandchild = {"extends": "child", "detections": {"success": {"question": "Is it going well?"}}}
    write_config({"regulation_models": {"grandchild": grandchild, "child": child}})
    models = load_config().agent.regulation_models
    own, zurich = models["grandchild"], models["zurich"]
    result = regulate(own, dict.fromkeys(own.detections, 0))
    assert result.behaviours == {"aggression": 0, "supplication": -1, "exploration": 0, "affiliation": 0}
    assert own.behaviours["aggression"].extensions == zurich.behaviours["aggression"].extensions
    assert own.behaviours["affiliation"].extensions == zurich.behaviours["affiliation"].extensions | {
        "1": "Be kind."
    }
    assert own.detections["success"].anchors == zurich.detections["success"].anchors
    assert own.detections["success"].question != zurich.detections["success"].question


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (with_formula("hury"), "behaviours.brevity.formula: 'hury' is not known here. Did you mean 'hurry'"),
        (with_formula("hurry x 2"), "is not a formula"),
        (with_formula("9 ** 9 ** 9"), "is not a formula"),
        (with_formula("hurry.real"), "'hurry.real' is not known"),
        (with_formula("open('config.json')"), "'open' is not known"),
        (with_formula("-" * 999 + "1"), "formula"),
        (with_formula("1 / (hurry + 1)"), "That happens with hurry = -1"),
        (with_formula("'yes'"), "must give a number"),
        (with_formula("1e999"), "must give a number"),
        (with_formula(None), "needs a formula"),
        (OWN | {"detections": {"hurry": {"question": "Hurried?"}}}, "detections.hurry needs 'anchors'"),
        (OWN | {"parameters": {"hurry": 1}}, "'hurry' names two things"),
        ({"detections": {"In a hurry": HURRY}}, "lower-case letters"),
        ({"detections": {"valence": HURRY}}, "already a signal"),
        ({"behaviors": {}}, "Did you mean 'behaviours'"),
        ({"extends": "zuric"}, "Did you mean 'zurich'"),
        ({"extends": "mine"}, "extending itself"),
        (in_python("counting_model:Missing"), "cannot be loaded"),
        (in_python("counting_model:Regulation"), "must be a subclass"),
        (in_python("counting_model:Wrong"), "must give 1, 0 or -1"),
    ],
)
def test_a_mistake_is_named_on_load(model, message, own_module, write_config):
    write_config({"regulation_models": {"mine": model}})
    with pytest.raises(ConfigError, match=message) as raised:
        load_config()
    assert "regulation_models.mine" in str(raised.value)


def test_a_formula_reads_no_attribute():
    for formula in ("text.upper()", "'a'.upper()", "text.a.b"):
        with pytest.raises(FormulaError):
            evaluate(formula, {"text": "a"})
