"""What the load and fault benchmarks share: an open study, its participants and the audit afterwards."""

import json
import random
import re
import time
from collections import Counter
from dataclasses import dataclass

from benchmarks.tab import Tab
from study import Lab
from study.live.control import open_study
from study.live.example import example_study
from study.store import queries
from tests.standin import DEFAULT_REPLY

_OPENERS = [
    "I am planning",
    "Can you help me with",
    "I keep thinking about",
    "Thanks. Now tell me more about",
    "No, that is wrong, I meant",
]
_TOPICS = [
    "a trip to the coast",
    "dinner for six",
    "my sister's birthday",
    "a talk at work",
    "moving house",
    "a vegetable garden",
]
_ENDINGS = [
    "next month.",
    "and I have little money.",
    "because it matters to me.",
    "but where do I start?",
    "if the weather holds.",
]


def open_crowd_study(folder, sample_size, most_at_once, detection_mode="uai"):
    """The example study's two arms, without questionnaires. Needs the environment set."""
    study = example_study() | {
        "before": [],
        "after": [],
        "chat": {"least_turns": 1, "most_turns": 500},
        "tokens_per_participant": 10**8,
        "sample_size": sample_size,
        "most_at_once": most_at_once,
    }
    source = {"detection_mode": detection_mode, "model": {"timeout_seconds": 15}, "study": study}
    (folder / "config.json").write_text(json.dumps(source))
    with Lab(folder / "config.json", folder / "data") as lab:
        open_study(lab)


def tag_of(text):
    return match[0] if (match := re.search(r"#\w+#", text)) else ""


def tagged_reply(request):
    """A reply names the message that it answers, so that a crossed one shows."""
    return None if request.schema else f"Re{tag_of(request.last_message)} {DEFAULT_REPLY}"


@dataclass
class Timing:
    sent_at: float
    first_word: float


class Visitor:
    def __init__(self, url, name, page="participant"):
        self.name, self.tab = name, Tab(url, page, f"PROLIFIC_PID={name}")
        self.chance = random.Random(name)
        self.count, self.acknowledged, self.timings, self.waited, self.saw_others = 0, [], [], False, False

    async def enter(self):
        """Follow the link as far as the chat, or as far as the waiting room."""
        await self.tab.open()
        await self.tab.idle()
        if "agree" in self.tab.widgets:
            await self.tab.click("agree")
            await self.tab.idle()
        self.waited |= "message" not in self.tab.widgets

    async def say(self):
        """Send a message and wait until the page rests. It counts as acknowledged once the page shows it."""
        self.count += 1
        tag = f"#{self.name}x{self.count}#"
        text = " ".join([*(self.chance.choice(part) for part in (_OPENERS, _TOPICS, _ENDINGS)), tag])
        sent_at = time.monotonic()
        await self.tab.type(text)
        await self.tab.until(lambda: self.tab.shows(tag) or not self.tab.running)
        if self.tab.shows(tag):
            self.acknowledged.append(text)
        answered_at = await self.tab.until(lambda: self.tab.shows(f"Re{tag}") or not self.tab.running)
        if self.tab.shows(f"Re{tag}"):
            self.timings.append(Timing(sent_at, answered_at - sent_at))
        await self.tab.idle()
        self.saw_others |= set(re.findall(r"#(\w+)x\d+#", " ".join(self.tab.texts.values()))) > {self.name}


def audit(folder, visitors):
    """Compare what participants were shown as sent with what the database holds."""
    with Lab(folder / "config.json", folder / "data") as lab, lab.database.read() as connection:
        sessions = queries.list_sessions(connection)
        chats = [queries.load_turns(connection, session.id, records=False) for session in sessions]
        events = Counter(
            event.kind for session in sessions for event in queries.load_events(connection, session.id)
        )
    turns = [turn for chat in chats for turn in chat]
    stored = Counter(turn.text for turn in turns)
    acknowledged = [text for visitor in visitors for text in visitor.acknowledged]
    return {
        "acknowledged": len(acknowledged),
        "lost": sum(text not in stored for text in acknowledged),
        "doubled": sum(count > 1 for count in stored.values()),
        "crossed": sum(tag_of(turn.reply) != tag_of(turn.text) for turn in turns if turn.status == "ok")
        + sum(len({tag_of(turn.text).rpartition("x")[0] for turn in chat}) > 1 for chat in chats)
        + sum(visitor.saw_others for visitor in visitors),
        "page errors": sum(len(visitor.tab.errors) for visitor in visitors),
        "statuses": dict(Counter(turn.status for turn in turns)),
        "recovered": events["recovered"],
        "arms": dict(Counter(session.condition for session in sessions)),
    }
