"""What each release stored opens whole in this one."""

import csv
import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from study import Lab
from study.backup import restore
from study.export.selection import Selection
from study.export.verification import verify
from study.export.writing import export
from study.importing_json import import_json
from study.live import control, enrolment
from tests.live.walking import PASSWORD, finish, join, say

ARCHIVES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def release(request, workdir, model_server):
    shutil.unpack_archive(request.param, workdir / "release")
    return workdir / "release"


@pytest.fixture
def reopened(release, each_database):
    """SQLite opens the file in place; PostgreSQL takes it as a backup."""
    with Lab(release / "config.json", release / "data") as lab:
        if each_database == "postgresql":
            restore(lab.database, release / "data" / "cognitive.db")
        yield lab


def only_known(new, old):
    """`new` without the keys and columns that later releases have added."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: only_known(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(only_known, new, old))
    return new


def content(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return json.load(file) if path.suffix == ".json" else list(csv.DictReader(file))


def test_a_release_is_on_record():
    assert "1.0.0.zip" in [archive.name for archive in ARCHIVES]


def test_its_database_gives_all_that_it_exported(release, reopened, workdir, monkeypatch):
    # Who counts as having abandoned the study depends on the time of the export.
    recorded = max(row["started_at"] for row in content(release / "csv" / "sessions.csv"))
    monkeypatch.setattr("study.live.roster.now", lambda: datetime.fromisoformat(recorded))
    for form in ("csv", "json", "payment"):
        export(reopened, workdir / form, form, Selection())
        kept = [path for path in (release / form).rglob("*.*") if path.name != "codebook.csv"]
        assert kept
        for path in kept:
            then, now = content(path), content(workdir / path.relative_to(release))
            assert then and only_known(now, then) == then, path.name


def test_its_study_carries_on(reopened, monkeypatch):
    monkeypatch.setenv("RESEARCHER_PASSWORD", PASSWORD)
    person = enrolment.arrive(reopened, {"PROLIFIC_PID": "underway"})
    turn = say(reopened, person, "You're completely wrong")
    assert (turn.number, turn.status) == (2, "ok")
    assert turn.record.step.emotions_before == reopened.turns(person.session_id)[0].emotions
    assert finish(reopened, person).outcome == "completed"
    assert join(reopened, "newcomer").amendment == 1
    assert control.has_held_study(reopened)


@pytest.mark.parametrize("form", ["csv", "bundle"])
def test_its_exports_verify(release, form):
    assert verify(release / form).turns == len(content(release / "csv" / "turns.csv"))


def test_its_json_imports(release, lab):
    file = release / "json" / "sessions.json"
    import_json(lab, file.read_bytes(), file.name)
    for session in content(file)["sessions"]:
        said = [(turn["text"], turn["reply"], turn["status"]) for turn in session["turns"]]
        assert [(turn.text, turn.reply, turn.status) for turn in lab.turns(session["id"])] == said
