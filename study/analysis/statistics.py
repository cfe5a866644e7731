"""Tests between conditions. Every function takes one value per participant."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

COMPARISON_COLUMNS = (
    *("outcome", "condition_a", "condition_b", "n_a", "n_b", "mean_a", "mean_b", "sd_a", "sd_b"),
    *("difference", "difference_low", "difference_high", "g", "g_low", "g_high", "t", "df", "p", "p_holm"),
    "note",
)
FEWEST_TO_COMPARE = 3
FEWEST_TO_CORRELATE = 4
_NO_SPREAD = 1e-9
_Z = float(stats.norm.ppf(0.975))


def in_one_condition(people: pd.DataFrame) -> pd.DataFrame:
    """Without participants who are in several conditions: the tests need independent groups."""
    return people[people.groupby("participant")["condition"].transform("nunique") == 1]


def compare(sessions: pd.DataFrame, outcomes: Sequence[str]) -> pd.DataFrame:
    """Welch's test of each outcome for each pair of conditions, with Holm's correction over them all.

    `sessions` has participant, condition and the outcomes. A participant's rows are averaged first.
    """
    people = in_one_condition(sessions).groupby(["condition", "participant"])[list(outcomes)].mean()
    groups = dict(iter(people.groupby("condition")))
    rows = [
        {"outcome": outcome, "condition_a": a, "condition_b": b}
        | _welch(groups[a][outcome].dropna().to_numpy(float), groups[b][outcome].dropna().to_numpy(float))
        for outcome in outcomes
        for a, b in combinations(groups, 2)
    ]
    table = pd.DataFrame(rows, columns=COMPARISON_COLUMNS)
    return table.assign(p_holm=holm(table["p"]))


def holm(p: pd.Series) -> pd.Series:
    """Tests that could not be made do not count."""
    # statsmodels' own version collects garbage on every call, which stalls a server's other threads.
    made = p.dropna().astype(float).sort_values()
    return (made * np.arange(len(made), 0, -1)).cummax().clip(upper=1)


def _welch(a: np.ndarray, b: np.ndarray) -> dict[str, Any]:
    """Differences are b minus a."""
    row: dict[str, Any] = {"n_a": len(a), "n_b": len(b), "note": ""}
    for side, values in (("a", a), ("b", b)):
        row[f"mean_{side}"] = values.mean() if len(values) else np.nan
        row[f"sd_{side}"] = values.std(ddof=1) if len(values) > 1 else np.nan
    row["difference"] = difference = row["mean_b"] - row["mean_a"]
    if min(len(a), len(b)) < FEWEST_TO_COMPARE:
        return row | {"note": f"Not tested: fewer than {FEWEST_TO_COMPARE} participants in a condition."}
    if max(row["sd_a"], row["sd_b"]) < _NO_SPREAD:
        return row | {"note": "Not tested: no variation within the conditions."}
    sizes, variances = np.array([len(a), len(b)]), np.array([row["sd_a"], row["sd_b"]]) ** 2
    shares = variances / sizes
    error, df = np.sqrt(shares.sum()), shares.sum() ** 2 / (shares**2 / (sizes - 1)).sum()
    margin = stats.t.ppf(0.975, df) * error
    pooled_df = sizes.sum() - 2
    g = difference / np.sqrt(((sizes - 1) * variances).sum() / pooled_df) * (1 - 3 / (4 * pooled_df - 1))
    g_margin = _Z * np.sqrt((1 / sizes).sum() + g**2 / (2 * sizes.sum()))
    return row | {
        "difference_low": difference - margin,
        "difference_high": difference + margin,
        "g": g,
        "g_low": g - g_margin,
        "g_high": g + g_margin,
        "t": difference / error,
        "df": df,
        "p": 2 * stats.t.sf(abs(difference / error), df),
    }


def correlate(pairs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Pearson's r between the two columns of each table, with Holm's correction over the tables."""
    rows = []
    for name, pair in pairs.items():
        both = pair.dropna().astype(float)
        row: dict[str, Any] = {"name": name, "n": len(both), "note": ""}
        if len(both) < FEWEST_TO_CORRELATE:
            row["note"] = f"Not tested: fewer than {FEWEST_TO_CORRELATE} participants have both scores."
        elif both.std().min() < _NO_SPREAD:
            row["note"] = "Not tested: one of the scores does not vary."
        else:
            found = stats.pearsonr(both.iloc[:, 0], both.iloc[:, 1])
            low, high = found.confidence_interval()
            row |= {"r": found.statistic, "r_low": low, "r_high": high, "p": found.pvalue}
        rows.append(row)
    table = pd.DataFrame(rows, columns=["name", "n", "r", "r_low", "r_high", "p", "p_holm", "note"])
    return table.assign(p_holm=holm(table["p"]))
