import threading
from contextlib import closing

import pytest

from study import Lab, UserError
from study.backup import back_up, restore
from study.export.document import document
from study.store import queries
from study.store.database import Database
from tests.core.test_faults import assert_applied_once


def everything(lab):
    with lab.database.read() as connection:
        return "".join(document(connection, queries.list_sessions(connection)))


@pytest.mark.parametrize("into", ["sqlite", "postgresql"])
def test_a_restored_backup_is_whole_and_goes_on(each_database, lab, workdir, postgres, monkeypatch, into):
    session = lab.start("p1", flow="check-in", regulation="zurich")
    lab.say(session, "Grüezi 🙂, you're wrong")
    while lab.session(session.id).owner:
        pass
    back_up(lab.database, workdir / "backup.db")
    monkeypatch.setenv("COGNITIVE_DATABASE_URL", postgres.new_database() if into == "postgresql" else "")
    with Lab(data_dir=workdir / "elsewhere") as restored:
        restore(restored.database, workdir / "backup.db")
        assert everything(restored) == everything(lab)
        assert restored.say(session, "Hello again").status == "ok"
        with pytest.raises(UserError, match="not empty"):
            restore(restored.database, workdir / "backup.db")
        assert len(restored.turns(session)) == 2


def test_a_backup_during_a_chat_shows_one_moment(each_database, lab, workdir, monkeypatch):
    session = lab.start("p1")
    chat = threading.Thread(target=lambda: [lab.say(session, f"Wrong, try {n}") for n in range(12)])
    chat.start()
    files = [workdir / f"{number}" / "cognitive.db" for number in range(4)]
    for file in files:
        back_up(lab.database, file)
    chat.join()
    monkeypatch.delenv("COGNITIVE_DATABASE_URL", raising=False)
    for file in files:
        with Lab(data_dir=file.parent) as copy:
            assert len(copy.turns(session)) == copy.session(session.id).turn_count
            assert_applied_once(copy, session.id)


@pytest.mark.parametrize("content", [b"", b"participant,text\n" * 100])
def test_something_else_is_not_taken_for_a_backup(workdir, content):
    (workdir / "file").write_bytes(content)
    with closing(Database(workdir / "data")) as database:
        with pytest.raises(UserError, match="not a backup"):
            restore(database, workdir / "file")
        with pytest.raises(UserError, match="exists already"):
            back_up(database, workdir / "file")
