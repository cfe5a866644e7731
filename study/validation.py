"""Measures the detectors against labelled messages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cai import AgentSettings
from cai.providers import open_model
from cai.speaking import Speaker
from regulation.formulas import suggest
from study.errors import UserError
from study.reading import read_table
from uai import DetectorError, Mode, Observation, Signal, Utterance, detect

Numbers = NDArray[np.float64]

_RESAMPLES = 1000
_MISSES = 5
_NEAR = 0.25
_LABEL_WORDS = {"yes": "1", "true": "1", "no": "0", "false": "0"}
# Where flows decide. Appraisals have no threshold, so their rates are shown at the same point.
_THRESHOLD = 0.5


@dataclass(frozen=True)
class LabelledSet:
    name: str
    signal_name: str
    signal: Signal
    threshold: float
    rows: pd.DataFrame
    """`text`, `context` and a numeric `label`, by spreadsheet row."""

    @property
    def graded(self) -> bool:
        return bool(self.rows["label"].nunique() > 2)

    @property
    def high(self) -> NDArray[np.bool_]:
        """Which rows have a label in the upper half of the labels' range."""
        labels: Numbers = self.rows["label"].to_numpy()
        return np.asarray(labels > (labels.min() + labels.max()) / 2)


@dataclass(frozen=True)
class Result:
    labelled: LabelledSet
    mode: Mode
    scores: Numbers
    value: float
    """AUC for two labels, Pearson's r for graded ones."""
    interval: tuple[float, float]
    fallbacks: int
    """Rows that the local detector scored because the language model failed."""

    def summary(self) -> dict[str, object]:
        high, fired = self.labelled.high, self.scores >= self.labelled.threshold
        spread = {
            f"{side}_label_{name}": float(np.quantile(self.scores[rows], share))
            for side, rows in (("low", ~high), ("high", high))
            for name, share in (("q1", 0.25), ("median", 0.5), ("q3", 0.75))
        }
        return {
            "set": self.labelled.name,
            "signal": self.labelled.signal_name,
            "mode": self.mode,
            "n": len(self.scores),
            "measure": "r" if self.labelled.graded else "AUC",
            "value": self.value,
            "ci_low": self.interval[0],
            "ci_high": self.interval[1],
            "threshold": self.labelled.threshold,
            "hit_rate": float(fired[high].mean()),
            "false_alarm_rate": float(fired[~high].mean()),
            **spread,
            "fallbacks": self.fallbacks,
        }

    def worst_misses(self) -> pd.DataFrame:
        """The rows furthest from their label: those scored too low, then those scored too high."""
        rows = self.labelled.rows.assign(score=self.scores)
        labels, lowest = rows["label"], -1 if self.labelled.signal.bipolar else 0
        error = rows["score"] - np.interp(labels, (labels.min(), labels.max()), (lowest, 1))
        too_low, too_high = error[error < -_NEAR].nsmallest(_MISSES), error[error > _NEAR].nlargest(_MISSES)
        return rows.loc[[*too_low.index, *too_high.index]]


def known_signals(settings: AgentSettings) -> dict[str, tuple[Signal, float]]:
    """Every signal with its threshold. A detection is also `MODEL.NAME`; bare, the chosen model's wins."""
    found: dict[str, tuple[Signal, float]] = {}
    for flow in (*settings.flows.values(), settings.chosen_flow):
        found |= {name: (signal, _THRESHOLD) for name, signal in flow.signals.items()}
    for model in (*reversed(settings.regulation_models), settings.regulation):
        definition = settings.regulation_models[model]
        for name, signal in definition.detections.items():
            threshold = definition.threshold if signal.bipolar else _THRESHOLD
            found[name] = found[f"{model}.{name}"] = signal, threshold
    safety = {"distress": settings.safety.distress_threshold, "crisis": settings.safety.crisis_threshold}
    found |= {name: (signal, safety.get(name, _THRESHOLD)) for name, signal in settings.signals.items()}
    return {name.lower(): entry for name, entry in found.items()}


def read_labelled(source: Path | bytes, file_name: str, settings: AgentSettings) -> LabelledSet:
    """A file named `SIGNAL__SOURCE.csv` or `SIGNAL.csv`, with `text`, `label` and perhaps `context`."""
    name = PurePath(file_name).stem
    signal_name, signals = name.split("__")[0].strip().lower(), known_signals(settings)
    if signal_name not in signals:
        raise UserError(
            f"{file_name}: there is no signal '{signal_name}'. Name the file SIGNAL__SOURCE.csv. "
            + suggest(signal_name, signals)
        )
    table = read_table(source, ["text", "label"], file_name)
    written = table["label"].str.strip().str.lower().replace(_LABEL_WORDS)
    labels = pd.to_numeric(written.str.replace(",", ".").str.replace("−", "-"), errors="coerce").astype(float)
    if len(unreadable := table.index[~np.isfinite(labels)]):
        row = unreadable[0]
        raise UserError(
            f"{file_name}, row {row}: the label is '{table['label'][row][:40]}'. Write 0 or 1, or a rating."
        )
    if labels.nunique() < 2:
        raise UserError(f"{file_name} needs rows with at least two different labels, such as 0 and 1.")
    rows = pd.DataFrame({"text": table["text"], "context": table.get("context", ""), "label": labels})
    return LabelledSet(name, signal_name, *signals[signal_name], rows)


def read_folder(folder: Path, settings: AgentSettings) -> list[LabelledSet]:
    """Every CSV file in a folder, or one file. All are checked before any is scored."""
    if not folder.exists():
        raise UserError(f"There is no folder {folder}.")
    inside = sorted(folder.iterdir()) if folder.is_dir() else []
    files = [path for path in inside if path.suffix.lower() == ".csv" and not path.name.startswith(".")]
    if folder.is_dir() and not files:
        raise UserError(f"{folder} holds no CSV file. Name each one SIGNAL__SOURCE.csv.")
    return [read_labelled(path, path.name, settings) for path in files or [folder]]


def sample(labelled: LabelledSet, most: int | None) -> LabelledSet:
    """At most `most` rows, the same ones every time, with the labels in proportion."""
    rows = labelled.rows
    if most is None or len(rows) <= most:
        return labelled
    ordered = rows.sample(frac=1, random_state=0).sort_values("label", kind="stable")
    chosen = ordered.iloc[np.linspace(0, len(rows) - 1, most).round().astype(int)].sort_index()
    return replace(labelled, rows=chosen)


def _auc(labels: Numbers, scores: Numbers) -> float:
    low, high = np.sort(scores[labels == labels.min()]), scores[labels == labels.max()]
    beaten = np.searchsorted(low, high, "left") + np.searchsorted(low, high, "right")
    return float(beaten.mean() / (2 * len(low)))


def _correlation(labels: Numbers, scores: Numbers) -> float:
    return float(np.corrcoef(labels, scores)[0, 1]) if np.ptp(scores) and np.ptp(labels) else 0.0


def agreement(labels: Numbers, scores: Numbers) -> tuple[float, tuple[float, float]]:
    """AUC or r with a seeded 95% bootstrap interval. Two classes are resampled separately."""
    random, values = np.random.default_rng(0), np.unique(labels)
    statistic = _correlation if len(values) > 2 else _auc
    groups = [np.arange(len(labels))] if len(values) > 2 else [np.flatnonzero(labels == v) for v in values]
    draws = (
        np.concatenate([random.choice(group, len(group)) for group in groups]) for _ in range(_RESAMPLES)
    )
    low, high = np.quantile([statistic(labels[rows], scores[rows]) for rows in draws], [0.025, 0.975])
    return statistic(labels, scores), (float(low), float(high))


def measure(
    labelled: LabelledSet, modes: Sequence[Mode], settings: AgentSettings, tick: Callable[[], object]
) -> list[Result]:
    """Score each row as a first message, in each mode. `tick` is called after every row."""
    name, scores = labelled.signal_name, np.zeros((len(modes), len(labelled.rows)))
    fallbacks = dict.fromkeys(modes, 0)
    for place, (text, context) in enumerate(
        zip(labelled.rows["text"], labelled.rows["context"], strict=True)
    ):
        observation = Observation(text, (Utterance("agent", context),) if context.strip() else ())
        for index, mode in enumerate(modes):
            judge = Speaker(settings, open_model(settings.model)).judge if mode == "ai" else None
            try:
                found = detect(observation, {name: labelled.signal}, {name: mode}, settings.detectors, judge)
            except DetectorError as error:
                raise UserError(str(error)) from error
            scores[index, place] = found.readings[name].value
            fallbacks[mode] += found.fallback is not None
            if fallbacks[mode] == place + 1 == min(5, len(labelled.rows)):
                raise UserError(f"The language model failed on the first {place + 1} rows. {found.fallback}")
        tick()
    labels = labelled.rows["label"].to_numpy()
    return [
        Result(labelled, mode, row, *agreement(labels, row), fallbacks[mode])
        for mode, row in zip(modes, scores, strict=True)
    ]


def summaries(results: Iterable[Result]) -> pd.DataFrame:
    return pd.DataFrame([result.summary() for result in results]).round(4)


def side_by_side(results: Sequence[Result]) -> dict[str, dict[str, str]]:
    """A row for each set and one for their mean, with a column for each mode."""
    table: dict[str, dict[str, str]] = {}
    for result in results:
        about = {"n": str(len(result.scores)), "measure": "r" if result.labelled.graded else "AUC"}
        low, high = result.interval
        table.setdefault(result.labelled.name, about)[result.mode] = (
            f"{result.value:.3f} [{low:.2f}, {high:.2f}]"
        )
    if len(table) > 1:
        means = summaries(results).groupby("mode", sort=False)["value"].mean()
        table["Mean"] = {"n": "", "measure": ""} | {mode: f"{mean:.3f}" for mode, mean in means.items()}
    return table


def at_threshold(result: Result) -> dict[str, str]:
    """The scores by label, and how often they reach the threshold, in words for a table."""
    row = result.summary()
    spread = "{0}_label_median", "{0}_label_q1", "{0}_label_q3"
    return {
        **{
            f"{side} label: median (quartiles)": "{:.2f} ({:.2f} to {:.2f})".format(
                *(row[key.format(side)] for key in spread)
            )
            for side in ("low", "high")
        },
        "threshold": f"{result.labelled.threshold:g}",
        "hits": f"{row['hit_rate']:.0%}",
        "false alarms": f"{row['false_alarm_rate']:.0%}",
    }
