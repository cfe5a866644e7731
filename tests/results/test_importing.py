import json

import pytest
import sqlalchemy as sa

from study import Lab, UserError, importing
from study.analysis.what_if import WhatIf
from study.export.selection import Selection
from study.export.verification import verify
from study.export.writing import export
from study.importing import Columns, Imported, conversations
from study.importing_json import import_json
from study.reading import read_table
from study.store import queries, tables
from study.treatment import digest, freeze
from tests.results.fabricating import add_session

WIDE = b"participant,text,reply\n007,NA,Sorry?\n007,You're completely wrong,Oh.\nb,Hello,\n"
LONG = (
    b"Interview log\n\nParticipant ID;Role;Content;Turn\nb;User;Hello;1\n007;user;NA;2\n"
    b"007;bot;Oh.;10\n007;user;You're completely wrong;9\n007;bot;Sorry?;3\n"
)


def read(content):
    table = read_table(content, [])
    return conversations(table, Columns(**importing.guess_columns(list(table)), people=("user",)), "f.csv")


def test_a_row_per_turn_and_a_row_per_utterance_read_alike():
    assert read(WIDE) == read(LONG)[::-1]
    assert (read(WIDE)[0].participant, read(WIDE)[0].replies) == ("007", ["Sorry?", "Oh."])
    [one] = read(b"context,text,reply\nHi,a,b\nb,c,d\n")
    assert (one.opening, one.texts, one.replies) == ("Hi", ["a", "c"], ["b", "d"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"participant,text\na,hi\n,ho\n", "row 3: the column 'participant'"),
        (b"participant,text,condition\na,hi,x\na,ho,y\n", "row 3: the condition changes"),
        (b"text,turn\nhi,first\n", "row 2, column turn"),
        (b"text,role\nhi,bot\n", "no participant's message"),
        (b"text\n" + b"x" * 20_001, "row 2: the message is longer"),
    ],
    ids=range(5),
)
def test_a_mistake_names_its_place(content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_importing_twice_adds_nothing_and_calls_no_model(each_database, lab, model_server, workdir):
    treatment = importing.local_treatment(lab, {"regulation": "zurich", "appraisal_mode": "ai"})
    assert importing.import_conversations(lab, read(WIDE), treatment, None, "a.csv") == Imported(2, 0)
    assert importing.import_conversations(lab, read(LONG), treatment, "again", "b.csv") == Imported(0, 2)
    assert not model_server.requests
    export(lab, workdir / "b", "bundle", Selection())
    assert verify(workdir / "b").turns == 3


def exported(lab, folder):
    export(lab, folder, "json", Selection(("lab", "imported", "simulated")))
    return (folder / "sessions.json").read_bytes()


def test_json_comes_back_whole(each_database, lab, workdir, monkeypatch):
    session = lab.start("ann", flow="check-in")
    lab.opening(session.id)
    lab.say(session, "I am fine, thanks. 😀")
    lab.change_settings(session.id, freeze(lab.config.agent_with({"regulation": "zurich"})))
    add_session(lab, "sim", kind="simulated")
    content = exported(lab, workdir)
    assert import_json(lab, content, "s.json") == Imported(0, 2)
    if each_database == "postgresql":
        with lab.database.write() as connection:
            connection.execute(tables.sessions.delete())
    with Lab(data_dir=workdir / "other") as other:
        assert import_json(other, content, "s.json") == Imported(2, 0)
        assert import_json(other, content, "s.json") == Imported(0, 2)
        before, after = (json.loads(one)["sessions"] for one in (content, exported(other, workdir)))
    assert [one["kind"] for one in after] == ["imported", "simulated"]
    for one in (*before, *after):
        one |= {"kind": None, "events": [event | {"id": None} for event in one["events"]]}
    assert after == before


def settings_of(session):
    return next(iter(session["settings"].values()))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: settings_of(s).update(gain=9), "do not give their hash"),
        (lambda s: s.update(id="../../x"), "sessions.1.id"),
        (
            lambda s: s["events"].append(s["turns"][0] | {"kind": "amendment", "turn": 0, "data": {}}),
            "own log",
        ),
        (lambda s: s["turns"].pop(0), "without gaps"),
        (lambda s: s["turns"][0].update(settings_hash="0" * 64), "not those that it holds"),
        (lambda s: s["turns"][0]["record"]["step"].update(rules=["invented"]), "turn 1 does not fit"),
        (lambda s: s["turns"][0].update(seconds=float("nan")), "not valid JSON"),
    ],
)
def test_a_damaged_file_stores_nothing(lab, workdir, damage, message):
    add_session(lab, "ann")
    add_session(lab, "bob")
    document = json.loads(exported(lab, workdir))
    damage(document["sessions"][1])
    with Lab(data_dir=workdir / "other") as other:
        with pytest.raises(UserError, match=message):
            import_json(other, json.dumps(document).encode(), "s.json")
        with other.database.read() as connection:
            assert not queries.list_sessions(connection)
            assert not connection.execute(sa.select(tables.settings)).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"[]", "no export"), (b'{"format_version": 99}', "later release"), (b"[" * 9999, "not valid JSON")],
    ids=range(3),
)
def test_other_json_is_refused(lab, content, message):
    with pytest.raises(UserError, match=message):
        import_json(lab, content, "s.json")


def test_a_replay_imports_no_class_that_a_file_names(lab, workdir):
    add_session(lab, "ann")
    document = json.loads(exported(lab, workdir))
    [session] = document["sessions"]
    body = settings_of(session)
    body["regulation_models"]["baseline"]["python"] = "their_module:Theirs"
    session |= {"id": "s" + "0" * 16, "settings": {digest(body): body}}
    for part in (session, *session["turns"]):
        part["settings_hash"] = digest(body)
    import_json(lab, json.dumps(document).encode(), "s.json")
    with pytest.raises(UserError, match="does not name"):
        WhatIf(lab, {}).replay(session["id"])
