import csv
import io
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import mannwhitneyu, pearsonr

from study import UserError, validation
from study.config import load_config
from tests import standin
from tests.browsing import COMMAND, App

LABELLED = """text,context,label
"No, I said Thursday.",So you arrive on Tuesday?,1
You have mixed up the two authors.,,1
<b>What a *nice* day</b>,,1
No.,Do you own a bicycle?,0
What should I read next?,,0
"""


@pytest.fixture
def agent(workdir):
    return load_config().agent


def test_auc_and_r_match_scipy_with_ties():
    random = np.random.default_rng(1)
    labels = random.integers(0, 2, 200).astype(float)
    scores = (labels + random.normal(size=200)).round()
    value, (low, high) = validation.agreement(labels, scores)
    wins = mannwhitneyu(scores[labels == 1], scores[labels == 0]).statistic
    assert value == pytest.approx(wins / (labels.sum() * (1 - labels).sum()))
    assert value - 0.1 < low < value < high < value + 0.1
    graded = labels + random.normal(size=200)
    value, interval = validation.agreement(graded, scores)
    assert value == pytest.approx(pearsonr(graded, scores).statistic)
    assert interval == pytest.approx(tuple(pearsonr(graded, scores).confidence_interval()), abs=0.04)


def test_labels_are_read_as_people_type_them(agent):
    content = b"Text;Label\na;YES\nb;false\nc; -0,5\n"
    assert list(validation.read_labelled(content, "Valence__x.CSV", agent).rows["label"]) == [1, 0, -0.5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("corective__x.csv", LABELLED, "no signal 'corective'.*corrective"),
        ("crisis.csv", "text,label\na,1\nb,maybe\n", "row 3: the label is 'maybe'"),
        ("crisis.csv", "text,label\na,1\nb,1\n", "two different labels"),
    ],
)
def test_a_mistake_in_a_labelled_file_is_named(agent, name, content, message):
    with pytest.raises(UserError, match=message):
        validation.read_labelled(content.encode(), name, agent)


def test_thresholds_are_those_in_use(workdir, write_config):
    write_config({"safety": {"crisis_threshold": 0.3}, "regulation": "zurich-tom"})
    known = validation.known_signals(load_config().agent)
    assert (known["crisis"][1], known["openness"][1]) == (0.3, 0.33)
    assert known["success"] == known["zurich-tom.success"] != known["zurich.success"]


def test_a_sample_keeps_a_rare_label(agent):
    content = "text,label\n" + "common,0\n" * 99 + "rare,1\n"
    rows = validation.sample(validation.read_labelled(content.encode(), "crisis.csv", agent), 10).rows
    assert (len(rows), rows["label"].sum()) == (10, 1)


def test_a_failing_language_model_is_not_reported_as_measured(workdir, model_server):
    model_server.script(*[standin.blocked()] * 5)
    agent = load_config().agent
    labelled = validation.read_labelled(LABELLED.encode(), "corrective.csv", agent)
    with pytest.raises(UserError, match="failed on the first 5 rows"):
        validation.measure(labelled, ["ai"], agent, lambda: None)


def test_the_command_reports_modes_side_by_side(workdir):
    (workdir / "corrective__pilot.csv").write_text(LABELLED)

    def run(*flags):
        return subprocess.run([COMMAND, "validate", ".", *flags], capture_output=True, text=True)

    report = run().stdout
    assert "Worst misses: corrective__pilot, anchors" in report
    assert "Worst misses: corrective__pilot, uai\n  row 4: label 1" in report
    [row] = csv.DictReader(io.StringIO(run("--mode", "uai", "--csv").stdout))
    assert (row["n"], row["hit_rate"], row["false_alarm_rate"]) == ("5", "0.6667", "0.0")
    assert "should be uai, anchors or ai" in run("--mode", "best").stderr


def test_the_page_measures_an_upload_and_shows_text_as_text(workdir, model_server, new_page):
    (workdir / "corrective__pilot.csv").write_text(LABELLED)
    with App(workdir) as app:
        page = new_page(f"{app.url}/validation")
        page.locator("input[type=file]").set_input_files(workdir / "corrective__pilot.csv")
        page.get_by_role("button", name="Measure").click()
        expect(page.get_by_role("row", name="Local (uai)")).to_contain_text("67%")
        expect(page.get_by_text("<b>What a *nice* day</b>").first).to_be_visible()
        expect(page.locator(".js-plotly-plot")).to_have_count(2)
