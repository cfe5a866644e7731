"""The Analyse page's checks of the study itself: treatment, flow, exclusions, Big Five and methods."""

import pandas as pd
import streamlit as st

from dashboard.charts import label
from dashboard.results.filters import View
from dashboard.results.widgets import download_data, interval, p_value, progress_bar, show_table
from dashboard.text import plain
from dashboard.treatment_view import show_treatment_check
from study.analysis import exclusions, samples, summaries
from study.analysis.methods import methods_paragraph
from study.live import results


def show_treatment(view: View) -> None:
    if view.dataset.kind == "imported":
        st.warning(
            "In transcripts from elsewhere, these instructions were computed afterwards and reached no agent."
        )
    show_treatment_check(view.lab, samples.load_sessions(view.lab, view.dataset, view.chosen))


def show_flow(view: View) -> None:
    dataset, everyone = view.dataset, view.everyone
    with view.lab.database.read() as connection:
        flow = results.participant_flow(connection, dataset.study or "", [dataset.kind])
    if flow.arms:
        table = pd.DataFrame(flow.arms).T
        st.markdown(
            f"Declined consent: **{flow.declined:,}** · erased, and in no arm below: **{flow.erased:,}**"
        )
    else:
        stages = {
            "sessions": True,
            "chatted": everyone["turns"] > 0,
            "completed": everyone["completed"],
            "not_completed": ~everyone["completed"],
            "excluded": everyone["excluded_reason"].notna(),
        }
        table = pd.DataFrame(stages).groupby(everyone["condition"]).sum()
    table = pd.concat([table, table.sum().to_frame("All conditions").T])
    show_table(table.rename_axis("condition").reset_index().rename(columns=label), "participant-flow")
    st.caption("The whole study, whatever the filters say.")


def show_exclusions(view: View) -> None:
    st.caption("An excluded session is left out of means and tests. It is kept, and flagged in every export.")
    lab, everyone = view.lab, view.everyone
    with lab.database.read() as connection:
        people = results.participant_rows(connection, view.dataset.study or "", [view.dataset.kind])
    failed = {row.session for row in people if row.checks_failed}
    titles = {
        row.session: f"{row.participant} · {row.condition} · {row.turns} turns · {row.session[:7]}"
        + (" · failed an attention check" if row.session in failed else "")
        for row in everyone.itertuples()
    }
    excluded = everyone.dropna(subset="excluded_reason")
    # A new key empties the form once its work is done, and only then.
    with st.form(f"exclude-{len(excluded)}"):
        picked = st.multiselect("Sessions", list(view.chosen["session"]), format_func=titles.__getitem__)
        reason = st.text_input("Reason", placeholder="Such as: failed the attention check")
        if st.form_submit_button("Exclude"):
            if picked and reason.strip():
                for session in picked:
                    exclusions.exclude(lab, session, reason)
                st.rerun()
            st.error("Choose at least one session, and give the reason.")
    if len(excluded):
        columns = ["participant", "session", "condition", "turns", "excluded_reason"]
        show_table(excluded[columns], "exclusions")
        again = st.multiselect("Excluded sessions", list(excluded["session"]), format_func=titles.__getitem__)
        if st.button("Include again", disabled=not again):
            for session in again:
                exclusions.include_again(lab, session)
            st.rerun()


def show_big_five(view: View) -> None:
    st.caption(
        "Traits detected in a short chat are expected to agree with self-reports at about chance. "
        "They steer the agent, and are no measure of personality."
    )
    reported = summaries.mini_ipip(summaries.self_reports(view.lab, view.dataset, view.chosen))
    if reported.empty:
        st.info(
            "These participants did not answer the Mini-IPIP. A study asks it as the questionnaire mini_ipip."
        )
        return
    detected = summaries.recorded_big_five(view.trajectories("signal"))
    people = view.chosen["participant"]
    lacking = view.chosen[
        people.isin(reported.index) & ~people.isin(detected.index) & (view.chosen["turns"] > 0)
    ]
    key = f"big-five-{hash((*lacking['session'], *lacking['turns']))}"
    if len(lacking) and key not in st.session_state:
        st.markdown(
            f"Sessions without the big-five model, and so without detected traits: **{len(lacking):,}**."
        )
        if st.button(f"Detect traits in their {lacking['turns'].sum():,} messages now, locally"):
            with progress_bar("Session") as progress:
                st.session_state[key] = summaries.detect_big_five(view.lab, lacking, progress)
            st.rerun()
    if key in st.session_state:
        detected = pd.concat([detected, st.session_state[key]])
        st.caption(f"For {len(lacking):,} sessions, the local detector scored the traits afterwards.")
    if detected.empty:
        return
    table = summaries.big_five_agreement(detected, reported)
    shown = pd.DataFrame(
        {
            "Trait": row.trait,
            "Participants": row.n,
            "Pearson's r [95%]": interval(row.r, row.r_low, row.r_high),
            "p": p_value(row.p),
            "p (Holm)": p_value(row.p_holm),
            "Note": row.note,
        }
        for row in table.itertuples()
    )
    show_table(shown, "big-five", table)
    both = detected.add_prefix("detected_").join(reported.add_prefix("mini_ipip_"), how="inner")
    download_data("Every participant (CSV)", both.rename_axis("participant").reset_index, "big-five-scores")


def show_methods(view: View) -> None:
    st.caption(
        plain(
            f"A draft for all of {view.dataset.title}, filled in from the settings that it ran under. "
            "Strike the analyses that you do not report, and add your ethics approval and sample."
        )
    )
    st.code(methods_paragraph(view.lab, view.dataset), language=None, wrap_lines=True)
