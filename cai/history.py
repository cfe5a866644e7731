"""Which earlier turns a model gets to see."""

from collections.abc import Sequence
from dataclasses import dataclass

from cai.flows.machine import Spans
from cai.providers import Message
from uai.signals import Utterance

MOST_TURNS = 40
"""No model sees further back than this."""

_BLOCK = 8


@dataclass(frozen=True)
class Exchange:
    """A participant's message and the reply. The opening is number 0 and has no message."""

    number: int
    text: str = ""
    reply: str = ""


def within(exchanges: Sequence[Exchange], spans: Spans) -> list[Exchange]:
    return [past for past in exchanges if any(first <= past.number <= last for first, last in spans)]


def fit(exchanges: Sequence[Exchange], characters: int, turn: int) -> list[Exchange]:
    """The latest exchanges that fit. The oldest go a block at a time, so a model's cached prefix lasts."""
    kept: list[Exchange] = []
    for past in reversed(exchanges):
        characters -= len(past.text) + len(past.reply)
        if characters < 0 or past.number < turn - MOST_TURNS:
            break
        kept.insert(0, past)
    if not kept or (len(kept) == len(exchanges) and turn <= MOST_TURNS):
        return kept
    start = -(-kept[0].number // _BLOCK) * _BLOCK
    aligned = [past for past in kept if past.number >= start]
    return aligned if len(aligned) * 2 >= len(kept) else kept


def as_utterances(exchanges: Sequence[Exchange]) -> tuple[Utterance, ...]:
    pairs = ((Utterance("participant", past.text), Utterance("agent", past.reply)) for past in exchanges)
    return tuple(said for pair in pairs for said in pair if said.text)


def as_messages(exchanges: Sequence[Exchange]) -> tuple[Message, ...]:
    return tuple(
        Message("user" if said.speaker == "participant" else "assistant", said.text)
        for said in as_utterances(exchanges)
    )
