"""Reports the model-labelled suites and, given a folder, one half of each labelled file in it.

python -m benchmarks.validity [FOLDER] [--half choosing] [--rows N] [--precision float32]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from study import validation
from study.config import load_config
from tests.uai import scoring


def report_suite(name, is_right, group, detectors):
    tallies = defaultdict(list)
    for row in scoring.suite(name):
        right = is_right(row, detectors)
        for part in ("all", group(row)):
            tallies[part, row["batch"]].append(right)
    counts = pd.Series({key: f"{sum(rights)}/{len(rights)}" for key, rights in tallies.items()})
    print(f"\n{name}: right / all\n{counts.unstack().to_string()}")


def report_files(folder, half, most, settings):
    # Settings were chosen on a file's first, third, fifth... rows, so report on the others.
    rows = slice(0 if half == "choosing" else 1, None, 2)
    sets = [replace(found, rows=found.rows.iloc[rows]) for found in validation.read_folder(folder, settings)]
    sets = [validation.sample(found, most) for found in sets]
    with tqdm(total=sum(len(found.rows) for found in sets), disable=None) as bar:
        results = [
            result
            for found in sets
            for result in validation.measure(found, ["uai", "anchors"], settings, bar.update)
        ]
    print(pd.DataFrame(validation.side_by_side(results)).T.to_string())
    print(
        validation.summaries(results)[["set", "mode", "hit_rate", "false_alarm_rate"]].to_string(index=False)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--half", choices=["choosing", "reporting"], default="reporting")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--precision", choices=["int8", "float32"], default="int8")
    options = parser.parse_args()
    settings = load_config().agent_with({"detectors": {"precision": options.precision}})
    if options.folder:
        report_files(options.folder, options.half, options.rows, settings)
        return
    evidence = {0: "no evidence", 1: "evidence", -1: "evidence"}
    report_suite("look_alikes", scoring.look_alike_is_right, lambda row: row["kind"], settings.detectors)
    report_suite(
        "crisis", scoring.crisis_is_right, lambda row: ("quiet", "crisis")[row["label"]], settings.detectors
    )
    report_suite(
        "detections", scoring.detection_is_right, lambda row: evidence[row["label"]], settings.detectors
    )


if __name__ == "__main__":
    main()
