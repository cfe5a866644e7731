import json
from pathlib import Path

import pytest

from study.checking import check_sections
from study.config import ConfigError, load_config, update_config, with_changes
from study.starter import starting_config
from study.treatment import freeze

ROOT = Path(__file__).parents[2]


def test_the_shipped_file_is_what_init_writes_and_spells_out_the_defaults(workdir):
    assert (ROOT / "config.json").read_text(encoding="utf-8") == starting_config()
    shipped = load_config(ROOT / "config.json")
    check_sections(shipped)
    assert freeze(shipped.agent).hash == freeze(load_config().agent).hash


def test_streamlit_gets_the_same_options_however_it_is_started():
    assert (ROOT / ".streamlit/config.toml").read_text() == (
        ROOT / "study/commands/streamlit.toml"
    ).read_text()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"regulaton": "zurich"}, "regulaton: there is no such setting. Did you mean 'regulation'"),
        ({"regulation": "Zurich"}, "regulation: there is no 'Zurich'. Did you mean 'zurich'"),
        (
            {"emotions": {"joy": {"rst": 0.5}}},
            "emotions.joy.rst: there is no such setting. Did you mean 'rest'",
        ),
        (
            {"emotions": {"boredom": {"rest": 2}}},
            "emotions.boredom.rest: is 2, but should be less than or equal to 1",
        ),
        ({"emotions": {"boredom": {"weights": {"novelti": 1}}}}, "boredom.weights: .*Did you mean 'novelty'"),
        ({"emotions": {"My joy": {"rest": 0}}}, "use lower-case letters"),
        ({"emotions": {"boredom": None}}, "rules.redirecting.emotion: there is no 'boredom'"),
        ({"rules": {"x": {"emotion": "boredom", "instruction": "Go."}}}, "rules.x: give a threshold"),
        ({"signals": {"crisis": None}}, "signals.crisis: the safety overrides need"),
        ({"signals": {"crisis": {"anchors": "help"}}}, "signals.crisis.anchors: .*a list"),
        ({"model": {"name": "gpt"}}, "model.name: "),
        ({"gain": float("nan")}, "gain: "),
    ],
)
def test_a_mistake_names_the_setting_and_the_mend(write_config, source, message):
    write_config(source)
    with pytest.raises(ConfigError, match=message):
        load_config()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"gain": 1,\n}', "line 3, column 1"),
        (b'{"gain": 1, "gain": 2}', "'gain' twice"),
        (b"[]", "one object"),
        ('{"base_prompt": "é"}'.encode("cp1252"), "not saved as UTF-8"),
    ],
)
def test_an_unreadable_file_names_the_cause(workdir, content, message):
    (workdir / "config.json").write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        load_config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_as_editors_save_it(workdir, encoding):
    (workdir / "config.json").write_bytes('{\r\n"base_prompt": "Grüß dich"}'.encode(encoding))
    assert load_config().agent.base_prompt == "Grüß dich"


def test_flags_beat_the_environment_which_beats_the_file(write_config, monkeypatch):
    write_config({"model": {"name": "openai:file"}})
    assert load_config().agent.model.name == "openai:file"
    monkeypatch.setenv("COGNITIVE_MODEL", "openai:environment")
    assert load_config().agent.model.name == "openai:environment"
    assert load_config().agent_with({"model": {"name": "openai:flag"}}).model.name == "openai:flag"


def test_a_named_file_that_is_missing_is_no_reason_to_use_the_defaults(workdir, monkeypatch):
    monkeypatch.setenv("COGNITIVE_CONFIG", "typo.json")
    with pytest.raises(ConfigError, match=r"typo\.json cannot be read"):
        load_config()


def test_saving_keeps_the_rest_of_the_file_and_refuses_a_mistake(workdir, write_config):
    write_config({"gain": 0.7, "rules": {"terse": {"above": 0.8}}, "emotions": {"joy": {"rest": 0.5}}})
    changes = {"rules": {"terse": None}, "emotions": {"joy": None, "boredom": {"rest": 0.1}}}
    update_config(lambda source: with_changes(source, changes))
    saved = {"gain": 0.7, "rules": {"terse": None}, "emotions": {"boredom": {"rest": 0.1}}}
    assert "terse" not in load_config().agent.rules
    with pytest.raises(ConfigError):
        update_config(lambda source: source | {"gain": -1})
    assert json.loads((workdir / "config.json").read_text()) == saved
