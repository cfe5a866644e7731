"""Keep this release's stored formats as a fixture, once: python -m tests.releases.record"""

import json
import os
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from study import Lab
from study.analysis.exclusions import exclude
from study.backup import back_up
from study.export.selection import Selection
from study.export.writing import export
from study.live import chatting, control, enrolment, erasure, monitoring, path
from study.treatment import freeze
from tests.live.walking import PASSWORD, join, say, small_study
from tests.standin import StandIn, cut_stream

AWKWARD = 'Grüezi 🙂, "NA"; 007\r\n=1+1 {summary}'
QUESTIONS = {
    "title": "About you",
    "labels": ["No", "Perhaps", "Yes"],
    "items": {
        "calm": {"text": "I am calm.", "scale": "ease"},
        "tense": {"text": "I am tense.", "scale": "ease", "reverse": True},
        "remark": {"type": "text", "text": "Anything else?"},
    },
}


def settings(**changes):
    study = small_study(before=["about"], questionnaires={"about": QUESTIONS}, mood={"every_turns": 1})
    return {"detection_mode": "uai", "model": {"retries": 0}, "study": study | changes}


def fill_lab(lab, model):
    session = lab.start("Zoë/1", flow="coaching-session", regulation="coaching")
    for text in ("I want to finish my thesis by June.", AWKWARD):
        lab.say(session, text)
    lab.change_settings(session.id, freeze(lab.config.agent_with({"regulation": "zurich-coping"})))
    lab.say(session, "You're completely wrong")
    model.script(cut_stream())
    lab.say(session, "Are you still there?")
    flagged = lab.start("p2", regulation="big-five")
    lab.say(flagged, "I want to end my life.")
    exclude(lab, flagged.id, "A trial of the support message")


def chatting_participant(lab, platform_id):
    person = join(lab, platform_id)
    path.submit(lab, person, {"calm": 3, "tense": 1, "remark": AWKWARD})
    person = chatting.begin(lab, path.current(lab, person))
    say(lab, person, "That's not correct")
    chatting.rate_mood(lab, person, 1, 2)
    return person


def fill_study(lab, config):
    control.open_study(lab)
    enrolment.decline(lab, enrolment.arrive(lab, {"PROLIFIC_PID": "declines"}))
    completes, withdraws, _ = (
        chatting_participant(lab, name) for name in ("completes", "withdraws", "erased")
    )
    chatting.finish(lab, completes)
    path.complete(lab, path.current(lab, completes))
    path.leave(lab, withdraws, "withdrew")
    erasure.erase(lab, ["erased"])
    config.write_text(json.dumps(settings(sample_size=40)))
    control.open_study(lab)
    underway = chatting_participant(lab, "underway")
    path.call_for_help(lab, underway, "How long is this?")
    monitoring.send_message(lab, underway.pseudonym, "Five more minutes.")


def main():
    archive = Path(__file__).with_name(version("cognitive-interface"))
    if Path(f"{archive}.zip").exists():
        raise SystemExit("This release is recorded already. Raise the version instead.")
    with TemporaryDirectory() as data, TemporaryDirectory() as scratch, StandIn() as model:
        os.environ.update(model.env(), RESEARCHER_PASSWORD=PASSWORD, COGNITIVE_DATABASE_URL="")
        kept = Path(scratch)
        config = kept / "config.json"
        config.write_text(json.dumps(settings()))
        with Lab(config, data) as lab:
            fill_lab(lab, model)
            fill_study(lab, config)
            lab.logs.flush()
            back_up(lab.database, kept / "data" / "cognitive.db")
            for form in ("csv", "json", "bundle", "payment"):
                export(lab, kept / form, form, Selection())
        shutil.make_archive(str(archive), "zip", kept)


if __name__ == "__main__":
    main()
