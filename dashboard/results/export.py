"""The Export page: tables, JSON, a verified bundle, and the list for payment."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import streamlit as st

from dashboard.text import plain
from study import Lab, UserError
from study.export.bundle import FREE_TEXT_WARNING
from study.export.selection import Selection
from study.export.verification import verify
from study.export.writing import PAYMENT_WARNING, Format, export
from study.files import safe_name
from study.live import results
from study.records import REAL_KINDS
from study.store import queries

_FORMATS: dict[Format, tuple[str, str]] = {
    "csv": (
        "Tidy tables",
        "Participants, sessions, turns, answers, scores, events and model calls, with a codebook.",
    ),
    "bundle": (
        "Replication bundle",
        "To share: a Psych-DS data set with pseudonyms, settings, and R and pandas scripts.",
    ),
    "json": ("JSON", "The sessions with every prompt and detail. It can be imported again."),
    "payment": (
        "Payment list",
        "Platform IDs with outcomes and completion codes. No other export holds these IDs.",
    ),
}
_ON_REQUEST = ("simulated", "preview")


def show_export(lab: Lab) -> None:
    st.title("Export", anchor=False)
    with lab.database.read() as connection:
        sessions = queries.list_sessions(connection)
        studies = sorted({*results.study_names(connection), *(s.study for s in sessions if s.study)})
    left, right = st.columns(2, gap="large")
    form = left.radio(
        "Format",
        list(_FORMATS),
        format_func=lambda name: _FORMATS[name][0],
        captions=[about for _, about in _FORMATS.values()],
    )
    with right:
        study = st.selectbox("Study", studies, None, placeholder="All, and sessions outside any study")
        sessions = [session for session in sessions if study in (None, session.study)]
        participant = st.selectbox(
            "Participant", sorted({s.participant for s in sessions}), None, placeholder="All"
        )
        sessions = [session for session in sessions if participant in (None, session.participant)]
        counts = {kind: sum(session.kind == kind for session in sessions) for kind in _ON_REQUEST}
        extra = [
            kind
            for kind, count in counts.items()
            if form != "payment"
            and st.checkbox(f"Include {kind} sessions", key=f"export-{kind}", disabled=not count)
        ]
        raw = form == "csv" and st.checkbox(
            "Raw text",
            help="Otherwise, text that a spreadsheet would run as a formula gets an apostrophe in front.",
        )
    selection = Selection((*REAL_KINDS, *extra), participant, study)
    chosen = [session for session in sessions if session.kind in selection.kinds]
    if form != "payment":
        st.markdown(f"Sessions: **{len(chosen):,}** · turns: **{sum(s.turn_count for s in chosen):,}**")
        if sessions and not chosen:
            st.info("These sessions are all simulated or previews. Tick their box to export them.")
    if warning := {"bundle": FREE_TEXT_WARNING, "payment": PAYMENT_WARNING}.get(form):
        st.warning(warning, icon=":material/privacy_tip:")
    if st.button("Prepare the export", type="primary"):
        with st.spinner("Writing the files…", show_time=True):
            archive = _prepare(lab, form, selection, raw)
        name = f"{safe_name(study or 'sessions')}-{form}.zip"
        # Made on the click, the file has no address until it is asked for.
        st.download_button(
            f"Download {plain(name)}",
            lambda: archive,
            name,
            "application/zip",
            icon=":material/download:",
            on_click="ignore",
        )
    flags = "".join(f" --include {kind}" for kind in extra) + " --raw" * raw
    flags += " --study NAME" * bool(study) + " --participant ID" * bool(participant)
    checked = "\ncognitive-interface verify FOLDER" if form == "bundle" else ""
    st.caption("The same from a terminal:")
    st.code(
        f"cognitive-interface export --out FOLDER --format {form}{flags}{checked}",
        language=None,
        wrap_lines=True,
    )


def _prepare(lab: Lab, form: Format, selection: Selection, raw: bool) -> bytes:
    archive = io.BytesIO()
    try:
        with TemporaryDirectory() as temporary, ZipFile(archive, "w", ZIP_DEFLATED) as packed:
            folder = Path(temporary)
            export(lab, folder, form, selection, raw)
            if form == "bundle":
                try:
                    st.success(str(verify(folder)), icon=":material/verified:")
                except UserError as error:
                    st.error(plain(f"The bundle does not verify. {error}"))
            for path in sorted(folder.rglob("*")):
                packed.write(path, path.relative_to(folder))
    except OSError as error:
        raise UserError(f"The export could not be written: {error.strerror}.") from None
    return archive.getvalue()
