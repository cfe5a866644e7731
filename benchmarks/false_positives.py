"""How often the Analyse page's tests find an effect where there is none.

python -m benchmarks.false_positives [--studies N] [--people N]
"""

import argparse
from dataclasses import asdict, fields

import numpy as np
import pandas as pd
from scipy import stats
from tqdm import trange

from study.analysis.measures import Dynamics, dynamics
from study.analysis.mixed_model import NoFit, fit_mixed_model
from study.analysis.statistics import compare

MEASURES = [field.name for field in fields(Dynamics)]


def null_study(generator, people=40, turns=12):
    """Two arms from one population. People differ in level and slope, and noise lingers over turns."""
    noise = generator.normal(0, 0.06, (people, turns))
    for turn in range(1, turns):
        noise[:, turn] += 0.6 * noise[:, turn - 1]
    levels, slopes = generator.normal(0.4, 0.1, (people, 1)), generator.normal(0, 0.012, (people, 1))
    person = np.repeat(np.arange(people), turns)
    return pd.DataFrame(
        {
            "participant": person,
            "condition": np.where(person % 2, "a", "b"),
            "turn": np.tile(np.arange(1, turns + 1), people),
            "value": (levels + slopes * np.arange(turns) + noise).ravel(),
        }
    )


def findings(study, mixed=True):
    """Whether each test comes out significant at 0.05."""
    sessions = pd.DataFrame(
        {"participant": participant, "condition": condition, **asdict(dynamics(values))}
        for (participant, condition), values in study.groupby(["participant", "condition"])["value"]
    )
    table = compare(sessions, MEASURES).set_index("outcome")
    found = {f"Welch, {name}": p < 0.05 for name, p in table["p"].dropna().items()}
    found["Welch, any of the six after Holm"] = (table["p_holm"] < 0.05).any()
    pooled = stats.ttest_ind(*(values for _, values in study.groupby("condition")["value"]))
    found["For contrast, not offered: t-test on pooled turns"] = pooled.pvalue < 0.05
    if mixed:
        try:
            level, slope = fit_mixed_model(study).terms["p"][2:] < 0.05
            found |= {"Mixed model, condition": level, "Mixed model, condition by turn": slope}
        except NoFit:
            pass
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--people", type=int, default=40)
    options = parser.parse_args()
    seeded = np.random.default_rng(1)
    results = pd.DataFrame([findings(null_study(seeded, options.people)) for _ in trange(options.studies)])
    for test, column in results.items():
        print(f"{test}: {column.dropna().mean():.1%} of {column.count()}")
