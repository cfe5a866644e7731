"""The study that ships: two arms, recruited on Prolific."""

from typing import Any

EXAMPLE_CODE = "EXAMPLE"
"""Begins each of the example's codes, so that opening can warn of them."""

_CONSENT = """\
We are studying how people experience conversations with a computer program. Taking part takes about \
ten minutes: a short questionnaire, a text chat with an AI agent, and a few questions about the chat.

- The agent is a program, not a person. It can be mistaken or curt, and gives no medical or other \
professional advice.
- We store your messages and answers under a pseudonym. Your recruitment ID is kept apart, for payment.
- Your messages may be sent to the company that runs the language model, and the researchers can read \
the chat. Please do not write anything that identifies you or anyone else.
- Taking part is voluntary. You can leave at any time with **Help or leave**, and have your data erased.

By consenting, you confirm that you are at least 18 years old and have read this page."""

_DEBRIEF = """\
You were assigned by chance to one of two versions of the agent. One adjusted its manner to your \
messages, using numbers that stand for emotions and social needs. The other did not. Neither version \
feels anything, and a curt reply was no judgement of you.

We compare how people experience the two. If you would now rather not have your data used, choose \
**Help or leave**, or tell the researcher later."""


def example_study() -> dict[str, Any]:
    return {
        "name": "example",
        "title": "A conversation with an AI agent",
        "platform": "prolific",
        "conditions": {
            "control": {"regulation": "baseline", "emotions_enabled": False},
            "regulated": {"regulation": "zurich", "emotions_enabled": True},
        },
        "sample_size": 200,
        "consent": _CONSENT,
        "task": "Talk with the agent about something that you are planning, such as a trip or a meal.",
        "debrief": _DEBRIEF,
        "before": ["mini_ipip"],
        "after": ["post_chat"],
        "chat": {"least_turns": 3, "most_turns": 20},
        "exits": {
            "completed": {"code": f"{EXAMPLE_CODE}DONE"},
            "declined": {"code": f"{EXAMPLE_CODE}NOCONSENT"},
            "withdrew": {"code": f"{EXAMPLE_CODE}LEFT"},
            "failed": {"code": f"{EXAMPLE_CODE}FAULT"},
        },
    }
