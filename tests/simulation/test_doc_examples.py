"""The examples are read from the docs and run, through the command line."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from study import UserError
from study.checking import check_sections
from study.cli import app
from study.simulation import stored_runs
from study.store import queries

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def example(page, name):
    (found,) = [json.loads(block) for block in blocks(page, "json") if f'"{name}": {{' in block]
    return found | {"detection_mode": "uai"}


def command(line):
    result = CliRunner().invoke(
        app, shlex.split(line.removeprefix("cognitive-interface")), catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def grudge_file(workdir, monkeypatch):
    (workdir / "grudge.py").write_text(blocks("regulation.md", "python")[0])
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("grudge", None)


def test_every_json_example_is_a_valid_config(lab, write_config, grudge_file):
    found = [
        block for page in ("regulation.md", "flows.md", "simulation.md") for block in blocks(page, "json")
    ]
    assert len(found) == 6
    for block in found:
        write_config(json.loads(block))
        check_sections(lab.config)


def test_the_walkthrough_compares_an_own_model_and_flow_with_the_baseline(lab, write_config):
    write_config(example("simulation.md", "patient-tutor"))
    first, walkthrough = blocks("simulation.md", "sh")[:2]
    output = [command(line) for line in walkthrough.splitlines()][-1]
    baseline, own = output.split("patient-tutor: 1 sessions, 3 turns")
    assert "simplifying" not in baseline
    assert "simplifying +1: 1 of 3" in own and "simplifying -1: 1 of 3" in own
    (sessions,) = stored_runs(lab).values()
    turn = lab.turns(sessions[1])[1]
    assert turn.record.step.flow_state == "teach" and "more simply" in turn.record.prompt.guidance
    assert command(f"{first} --dry-run") == "About 12 model calls.\n"


@pytest.mark.parametrize(
    ("model", "messages", "behaviour", "values"),
    [
        ("running-out-of-patience", ["Come on, hurry up!", "Faster, get to the point."], "protest", [0, 1]),
        ("zurich-yielding", ["No, you're wrong."], "aggression", [0]),
        ("grudge", ["No, you're wrong.", "Yes, you are right, thank you."], "aggression", [1, 1]),
    ],
)
def test_the_models_do_what_the_docs_say(lab, write_config, grudge_file, model, messages, behaviour, values):
    write_config(example("regulation.md", model))
    session = lab.start("p", regulation=model)
    assert [lab.say(session, text).record.step.behaviours[behaviour] for text in messages] == values


def test_the_complaint_desk_runs_to_its_end_from_a_script_file(lab, workdir, write_config):
    write_config(example("flows.md", "complaint-desk"))
    script = "Hello.\r\n\r\nMy order arrived broken.\r\nThat's all, goodbye.\r\nNever sent."
    (workdir / "script.txt").write_bytes(script.encode("utf-8-sig"))
    command("simulate --script script.txt --flow complaint-desk")
    ((session,),) = stored_runs(lab).values()
    steps = [(turn.record.step.flow_state, turn.record.step.regulation) for turn in lab.turns(session)]
    assert steps == [("listen", "baseline"), ("settle", "zurich-tom"), ("goodbye", "baseline")]
    assert lab.turns(session)[0].text == "Hello."


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate", "Say who is simulated"),
        ("simulate --persona bored --script x", "not both"),
        ("simulate --study --regulation zurich", "come from the study"),
    ],
)
def test_a_wrong_command_names_the_mend(lab, line, message):
    with pytest.raises(UserError, match=message):
        command(line)


def test_a_rehearsal_fills_the_arms_evenly(lab, write_config):
    conditions = {"calm": {}, "firm": {"regulation": "zurich"}}
    chat = {"least_turns": 2, "most_turns": 3}
    write_config(
        {"study": {"name": "s", "conditions": conditions, "consent": "c", "debrief": "d", "chat": chat}}
    )
    output = command("simulate --study --sessions 4 --persona bored --turns 1")
    assert "calm: 2 completed" in output and "firm: 2 completed" in output
    with lab.database.read() as connection:
        sessions = queries.list_sessions(connection)
    assert [(one.kind, one.source, one.turn_count) for one in sessions] == [("simulated", "bored", 2)] * 4
