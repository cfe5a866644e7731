"""The command line, in the checkout and installed elsewhere."""

import csv
import io
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from study import UserError
from study.cli import app
from tests import standin
from tests.browsing import COMMAND, App

ROOT = Path(__file__).parents[2]


def run(*arguments, text=None):
    return CliRunner().invoke(app, arguments, input=text, catch_exceptions=False)


def appraised(workdir, content, *flags):
    (workdir / "in.csv").write_text(content, encoding="utf-8")
    return list(csv.DictReader(io.StringIO(run("appraise", "in.csv", *flags).stdout)))


def test_init_then_check(workdir, model_server):
    run("init")
    assert "Language model: fine (openai:stand-in" in run("check").stdout
    with pytest.raises(UserError, match="exists already"):
        run("init")
    model_server.script(standin.server_error(404, "No such model."))
    with pytest.raises(UserError, match="did not answer"):
        run("check")


def test_a_failure_is_one_message_and_no_traceback(write_config):
    write_config({"gian": 1})
    result = subprocess.run([COMMAND, "check"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "Error: gian: there is no such setting. Did you mean 'gain'?\n"


def test_chat_prints_each_reply_once_and_fails_if_one_did(workdir, model_server):
    model_server.script(standin.Reply("One two three four five.", seconds=0.6), standin.empty(), "Last.")
    result = run("chat", "--participant", "007", text="Hello\n\nAnd?\nMore\n")
    assert (result.exit_code, result.stdout) == (1, "One two three four five.\n\nLast.\n")
    assert "empty reply" in result.stderr
    assert len(list((workdir / "data/sessions/007").iterdir())) == 2


def test_appraise_keeps_order_text_and_conversations(workdir, model_server):
    content = "Participant;Text\n007;You're completely wrong\nNA;NA\n007;You're completely wrong\nNA;\n"
    rows = appraised(workdir, content, "--regulation", "zurich")
    assert [(row["participant"], row["turn"]) for row in rows] == [
        ("007", "1"),
        ("NA", "1"),
        ("007", "2"),
        ("NA", "2"),
    ]
    assert [row["text"] for row in rows[1::2]] == ["NA", ""]
    assert float(rows[2]["emotion_frustration"]) > float(rows[0]["emotion_frustration"]) > 0.5
    assert rows[2]["behaviour_aggression"] == "1"
    assert model_server.requests == []
    assert not (workdir / "data").exists()


def test_without_participants_each_row_starts_from_rest(workdir):
    first, second = appraised(workdir, "text\nThat's not correct\nThat's not correct\n", "--mode", "anchors")
    assert (first["turn"], first["emotion_frustration"]) == (second["turn"], second["emotion_frustration"])
    assert first["session"] != second["session"]


def test_appraise_gives_the_language_model_the_context(workdir, model_server):
    (row,) = appraised(workdir, "text,context\nNo,Is Lima in Chile?\n", "--mode", "ai")
    assert "Is Lima in Chile?" in model_server.requests[0].last_message
    assert row["fallback"] == ""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_chats_and_serves(workdir, model_server, new_page, source):
    def call(*command, **options):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    copy, environment, study = workdir / "copy", workdir / "environment", workdir / "study"
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    if source == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=copy)
        target = str(next((copy / "dist").glob("*.whl")))
    else:
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            call("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *step, cwd=copy)
        target = f"git+{copy.as_uri()}"
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    # The libraries are borrowed; a plain path does not activate the checkout's editable install.
    (next(environment.glob("lib/*/site-packages")) / "libraries.pth").write_text(
        sysconfig.get_path("purelib")
    )
    install = ["install", "--no-deps", "--no-build-isolation", "--ignore-installed", target]
    call(environment / "bin/python", "-m", "pip", *install)
    shutil.rmtree(copy)
    study.mkdir()

    command = environment / "bin/cognitive-interface"
    where = call(environment / "bin/python", "-c", "import regulation; print(regulation.__file__)", cwd=study)
    assert where.startswith(str(environment))
    call(command, "init", cwd=study)
    assert (
        call(command, "chat", "--participant", "p1", input="Hello\n", cwd=study)
        == standin.DEFAULT_REPLY + "\n"
    )
    with App(study, command=(command, "serve")) as server:
        expect(new_page(f"{server.url}/sessions").get_by_text(standin.DEFAULT_REPLY)).to_be_visible()
