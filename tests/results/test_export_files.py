import csv
import json
import random
import re
import runpy
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from study import UserError
from study.analysis import exclusions, samples
from study.cli import app
from study.export.selection import Selection
from study.export.verification import verify
from study.export.writing import export
from study.live import control
from tests.live import walking
from tests.results.fabricating import add_session, add_study

TABLES = ("participants", "sessions", "turns", "answers", "scores", "events", "calls")
EVERYTHING = Selection(("lab", "participant", "imported", "simulated"))
AWKWARD = [
    *('a\\"b', "NA", "", "007", "1e5", "TRUE", "NULL", "nan", " padded ", '"', "'", "a,b;c", "=1+1", "#x"),
    *(
        "a\rb",
        "a\r\nb",
        "\r",
        "\n\n",
        "\\",
        "\\n",
        "ends\\",
        "😀 é 漢",
        "\ufeffx",
        "\t",
        "\x1a",
        "\u2028",
        "ÿÀ",
    ),
]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def everything_in(folder):
    return "".join(f"{path}{path.read_text()}" for path in folder.rglob("*") if path.is_file())


def test_without_data_every_format_succeeds(workdir):
    for form in ("csv", "json", "bundle", "payment"):
        assert CliRunner().invoke(app, ["export", "--out", form, "--format", form]).exit_code == 0
    for name in TABLES:
        assert (workdir / f"csv/{name}.csv").read_text().startswith("\ufeffparticipant,")
    assert json.loads((workdir / "json/sessions.json").read_text())["sessions"] == []
    assert "0 turns" in CliRunner().invoke(app, ["verify", "bundle"]).stdout
    subprocess.run(["Rscript", "bundle/scripts/figure.R"], check=True)


def test_the_command_filters_and_neutralises_formulas(lab, workdir):
    add_session(lab, "ann", ["=1+1", "-3"])
    add_session(lab, "bob")
    add_session(lab, "sim", kind="simulated")

    def turns(*flags):
        assert CliRunner().invoke(app, ["export", "--out", "out", *flags]).exit_code == 0
        return rows(workdir / "out/turns.csv")

    assert {row["participant"] for row in turns()} == {"ann", "bob"}
    assert len(turns("--include", "simulated")) == 10
    assert [row["text"] for row in turns("--participant", "ann")] == ["'=1+1", "'-3"]
    assert [row["text"] for row in turns("--participant", "ann", "--raw")] == ["=1+1", "-3"]
    assert "not 'real'" in str(
        CliRunner().invoke(app, ["export", "--out", "o", "--include", "real"]).exception
    )
    described = [(row["table"], row["column"]) for row in rows(workdir / "out/codebook.csv")]
    for name in TABLES:
        header = pd.read_csv(workdir / f"out/{name}.csv").columns
        assert [column for table, column in described if table == name] == list(header)


def test_a_bundle_follows_psych_ds(lab, workdir):
    add_study(lab, 4, [3])
    export(lab, workdir / "b", "bundle", EVERYTHING)
    about = json.loads((workdir / "b/dataset_description.json").read_text())
    assert (about["@context"], about["@type"], about["name"]) == ("https://schema.org", "Dataset", "trial")
    assert "simulated" in about["description"]
    files = list((workdir / "b/data").iterdir())
    assert len(files) == len(TABLES)
    assert all(re.fullmatch(r"([a-z]+-[a-zA-Z0-9]+)(_[a-z]+-[a-zA-Z0-9]+)*_data\.csv", f.name) for f in files)
    columns = {name for file in files for name in file.read_text().partition("\n")[0].split(",")}
    assert sorted(columns) == sorted(variable["name"] for variable in about["variableMeasured"])


def test_any_text_survives_pandas_and_r(lab, workdir):
    chance = random.Random(0)
    texts = AWKWARD + ["".join(chance.choices(AWKWARD, k=4)) for _ in range(150)] + ["long " * 4000]
    add_session(lab, "ann", texts)
    export(lab, workdir, "csv", Selection(), raw=True)
    assert [row["text"] for row in rows(workdir / "turns.csv")] == texts
    export(lab, workdir / "b", "bundle", Selection())
    loaded = runpy.run_path("b/scripts/figure.py")["load_table"]("turns")
    assert loaded["text"].tolist() == loaded["reply"].tolist() == texts
    show = 'source("scripts/figure.R"); for (t in tables$turns$text) cat(charToRaw(t), "\\n", sep = "")'
    for locale in ("C.UTF-8", "C"):
        printed = subprocess.check_output(
            ["env", f"LC_ALL={locale}", "Rscript", "-e", show], cwd="b", text=True
        )
        assert [bytes.fromhex(line).decode() for line in printed.splitlines()] == texts


def test_both_scripts_give_the_pages_means(each_database, lab, workdir):
    sessions = add_study(lab, 12, [2, 4, 5, 6])
    add_session(lab, sessions[0].participant, kind="simulated", study="trial", condition="control")
    add_session(lab, "NA", kind="simulated", study="trial", changes={"regulation": "big-five"})
    add_session(lab, "elsewhere")
    exclusions.exclude(lab, sessions[1].id, "A test run")
    dataset = samples.Dataset("simulated", "trial")
    members = samples.members(lab, dataset)
    turns = samples.trajectories(lab, dataset, members[members["excluded_reason"].isna()], "emotion")
    keys = ["measure", "condition", "turn"]
    page = samples.mean_trajectories(samples.by_participant(turns), samples.measures_in(turns))
    page = page.set_index(keys).sort_index()
    assert page.loc["emotion_boredom", :, 1]["n"].to_dict() == {"big-five": 1, "control": 6, "zurich": 5}

    export(lab, workdir / "my bundle", "bundle", EVERYTHING)
    subprocess.run(["Rscript", "my bundle/scripts/figure.R"], check=True)
    subprocess.run([sys.executable, "my bundle/scripts/figure.py"], check=True)
    for language, suffix in (("r", "pdf"), ("python", "html")):
        means = pd.read_csv(f"my bundle/output/means-{language}.csv").query("study == 'trial'")
        pd.testing.assert_frame_equal(means.set_index(keys).sort_index()[page.columns], page, atol=1e-9)
        assert (workdir / f"my bundle/output/figure-{language}.{suffix}").stat().st_size > 5000


def test_a_bundle_holds_no_real_id_code_or_token(each_database, lab, workdir, write_config, monkeypatch):
    monkeypatch.setenv("RESEARCHER_PASSWORD", walking.PASSWORD)
    exits = {"completed": {"code": "SECRETCODE", "url": "https://example.org/?credit_token=SECRETTOKEN"}}
    write_config({"study": walking.small_study(exits=exits, contact="pi@example.org")})
    control.open_study(lab)
    person = walking.start_chat(lab, "PLATFORM-ID-1")
    walking.say(lab, person, "Hello there.")
    person = walking.finish(lab, person)
    walking.join(lab, "PLATFORM-ID-2")
    typed = add_session(lab, "Alice Smith")
    add_session(lab, "bob@example.org", kind="imported", source="bobs-interview.csv")
    exclusions.exclude(lab, typed.id, "alice smith is platform-id-1 again")

    for form in ("bundle", "csv", "json", "payment"):
        export(lab, workdir / form, form, Selection())
        assert ("PLATFORM-ID" in everything_in(workdir / form)) == (form == "payment")
    shared = everything_in(workdir / "bundle").lower()
    assert not [word for word in ("alice", "bob", "platform-id", "secret", "pi@example") if word in shared]
    people = rows(workdir / "bundle/data/table-participants_data.csv")
    assert [(row["outcome"], row["sessions"], row["excluded"]) for row in people] == [
        *(("completed", "1", "0"), ("in_progress", "0", "0"), ("", "1", "1"), ("", "1", "0"))
    ]
    assert "anon-0001 is [id] again" in shared
    [frozen] = json.loads((workdir / "bundle/studies.json").read_text())
    assert frozen["protocol"] == people[0]["protocol"]
    assert all((workdir / f"bundle/settings/{key}.json").exists() for key in frozen["settings"].values())
    assert "study_status" in {row["event"] for row in rows(workdir / "csv/events.csv")}
    assert verify(workdir / "bundle").turns == 9


def test_a_bundle_never_shares_a_folder_with_other_files(lab, workdir):
    add_session(lab, "ann", changes={"gain": 1})
    export(lab, workdir / "tables", "csv", Selection())
    with pytest.raises(UserError, match="other files"):
        export(lab, workdir / "tables", "bundle", Selection())
    export(lab, workdir / "b", "bundle", Selection())
    with pytest.raises(UserError, match="holds a bundle"):
        export(lab, workdir / "b", "payment", Selection())
    export(lab, workdir / "b", "bundle", Selection(participant="nobody"))
    assert not list((workdir / "b/settings").iterdir())
