"""The parts of a replication bundle beside its tables: Psych-DS metadata, a README and the scripts."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from study.errors import UserError
from study.export.csvfile import timestamp
from study.export.tidy import Table, codebook
from study.records import REAL_KINDS, Session, now
from study.treatment import package_versions

DESCRIPTION = "dataset_description.json"
FREE_TEXT_WARNING = (
    "IDs are replaced by pseudonyms, but free text can still identify people: messages, replies, stored "
    "summaries, open answers and reasons for exclusion. So can exact times, the names of studies and "
    "conditions, and paths in the settings. Read them before you share the bundle."
)
_OWN_FILES = (
    *(DESCRIPTION, "README.md", "codebook.tsv", "studies.json", "versions.json", "data/table-*_data.csv"),
    *("settings/*.json", "scripts/figure.R", "scripts/figure.py", "output/means-*.csv", "output/figure-*"),
)


def table_path(name: str) -> str:
    return f"data/table-{name}_data.csv"


def earlier_bundle(folder: Path) -> set[Path]:
    """The files that a new bundle replaces. Any other file could hold real IDs, and would be shared too."""
    own = {path for pattern in _OWN_FILES for path in folder.glob(pattern)}
    own = own if (folder / table_path("turns")).exists() else set()
    for path in folder.rglob("*"):
        if path.is_file() and path not in own and path.name != ".DS_Store":
            raise UserError(
                f"{folder} holds other files, such as {path.relative_to(folder)}, which would be shared "
                "with the bundle. Name a new or empty folder."
            )
    return own


def description(tables: Sequence[Table], sessions: Sequence[Session]) -> dict[str, Any]:
    meanings: dict[str, dict[str, list[str]]] = {}
    for entry in codebook(tables):
        meanings.setdefault(entry["column"], {}).setdefault(entry["description"], []).append(entry["table"])
    return {
        "@context": "https://schema.org",
        "@type": "Dataset",
        "name": _name(sessions),
        "description": _summary(sessions),
        "dateCreated": timestamp(now()),
        "variableMeasured": [
            {
                "@type": "PropertyValue",
                "name": name,
                "description": " ".join(
                    text if len(texts) == 1 else f"In {', '.join(where)}: {text}"
                    for text, where in texts.items()
                ),
            }
            for name, texts in meanings.items()
        ],
    }


def versions(sessions: Sequence[Session]) -> dict[str, Any]:
    used: dict[str, set[str]] = {}
    for session in sessions:
        for name, version in session.versions.items():
            used.setdefault(name, set()).add(version)
    return {"exported_with": package_versions(), "sessions": {name: sorted(used[name]) for name in used}}


def text_files(tables: Sequence[Table], sessions: Sequence[Session]) -> dict[str, str]:
    folder = files("study.export") / "scripts"
    readme = (folder / "README.txt").read_text(encoding="utf-8")
    listing = "\n".join(f"| `{table_path(table.name)}` | One row is {table.one_row} |" for table in tables)
    return {
        "README.md": readme.format(
            name=_name(sessions), summary=_summary(sessions), warning=FREE_TEXT_WARNING, tables=listing
        ),
        "scripts/figure.R": (folder / "figure.R").read_text(encoding="utf-8"),
        "scripts/figure.py": (folder / "figure.py.txt").read_text(encoding="utf-8"),
    }


def _name(sessions: Sequence[Session]) -> str:
    return ", ".join(sorted({session.study for session in sessions if session.study})) or "Chat sessions"


def _summary(sessions: Sequence[Session]) -> str:
    unreal = sum(session.kind not in REAL_KINDS for session in sessions)
    return (
        f"{len(sessions):,} chat sessions with {sum(session.turn_count for session in sessions):,} turns, "
        "recorded by Cognitive Interface with the agent's signals, emotions and behaviours."
    ) + (f" {unreal:,} of the sessions are simulated or previews, not data from people." if unreal else "")
