"""What a bundle leaves out or replaces, so that only free text can identify anyone."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from study.export.tidy import Row, Table
from study.records import Session

# A provider's error can quote a path, a host or an account, and an event's details can hold anything.
_LEFT_OUT = ("problem", "details")
_WITH_TEXT = ("opening", "researcher_message")
_WITH_REASON = ("excluded", "ended", "study_status", "amendment")
# Shorter IDs, such as 2, are more likely a number in a reason than a person.
_SHORTEST_REPLACED = 3


class Pseudonyms:
    """Study participants keep theirs. Every ID that was typed or imported gets a number."""

    def __init__(self, sessions: Sequence[Session], enrolled: Collection[str], other_ids: Collection[str]):
        """`other_ids` belong to people outside the bundle or to platforms; reasons might name them."""
        typed = dict.fromkeys(s.participant for s in sessions if s.participant not in enrolled)
        self._names = {name: f"anon-{number:04d}" for number, name in enumerate(typed, start=1)}
        files = dict.fromkeys(session.source for session in sessions if session.kind == "imported")
        self._files = {name: f"file-{number}" for number, name in enumerate(filter(None, files), start=1)}
        hidden = {name: "[ID]" for name in other_ids if name not in enrolled} | self._names
        self._in_reasons = {k.lower(): v for k, v in hidden.items() if len(k) >= _SHORTEST_REPLACED}
        longest_first = sorted(self._in_reasons, key=len, reverse=True)
        either = "|".join(map(re.escape, longest_first)) or "(?!)"
        self._pattern = re.compile(rf"(?<!\w)(?:{either})(?!\w)", re.IGNORECASE)

    def apply(self, table: Table) -> Table:
        columns = [column for column in table.columns if column.name not in _LEFT_OUT]
        return replace(table, columns=columns, rows=map(self._row, table.rows))

    def _row(self, row: Row) -> Row:
        row = row | {"participant": self._names.get(row["participant"], row["participant"])}
        if row.get("source") in self._files:
            row["source"] = self._files[row["source"]]
        if row.get("fallback"):
            row["fallback"] = "The language model gave no usable answer."
        if row.get("excluded_reason"):
            row["excluded_reason"] = self._reason(row["excluded_reason"])
        if "event" in row and row["event"] not in _WITH_TEXT:
            row["text"] = self._reason(row["text"]) if row["event"] in _WITH_REASON else ""
        return row

    def _reason(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._in_reasons.get(found[0].lower(), "[ID]"), text)
