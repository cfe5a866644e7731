"""History in the one shape that every model accepts."""

from itertools import groupby

from cai.providers.base import Message, Request

BEGIN = Message("user", "(The conversation begins.)")
CONTINUE = Message("user", "(Continue.)")


def alternating(messages: tuple[Message, ...]) -> list[Message]:
    """No blank messages, roles in turn, and the user first and last."""
    spoken = (message for message in messages if message.text.strip())
    turns = [
        Message(role, "\n\n".join(message.text for message in run))
        for role, run in groupby(spoken, key=lambda message: message.role)
    ]
    if not turns or turns[0].role != "user":
        turns.insert(0, BEGIN)
    if turns[-1].role != "user":
        turns.append(CONTINUE)
    return turns


def instructions(request: Request) -> str:
    return "\n\n".join(part for part in (request.system, request.guidance) if part)
