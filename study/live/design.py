"""The `study` part of the settings."""

import json
import re
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from regulation.definition import Name, Part
from regulation.formulas import suggest
from study.live.questionnaires import Questionnaire, shipped_questionnaires

ExitName = Literal["completed", "declined", "withdrew", "failed", "stopped", "full", "paused", "closed"]
Platform = Literal["prolific", "sona", "qualtrics", "lab"]

ID_PARAMETERS: dict[Platform, str] = {
    "prolific": "PROLIFIC_PID",
    "sona": "id",
    "qualtrics": "id",
    "lab": "id",
}
_PLATFORM_PLACEHOLDERS = {
    "prolific": "{{%PROLIFIC_PID%}}",
    "sona": "%SURVEY_CODE%",
    "qualtrics": "${e://Field/ResponseID}",
}
_PROLIFIC_EXIT = "https://app.prolific.com/submissions/complete?cc={code}"
_SHORTEST_SECRET_NUMBER = 12


def _check_label(label: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,59}", label) or label != label.strip():
        raise ValueError(f"'{label[:70]}' cannot be a name: use up to 60 letters, digits, spaces and _ . + -")
    return label


Label = Annotated[str, AfterValidator(_check_label)]


@cache
def default_wording() -> dict[str, str]:
    return dict(json.loads(files("study.live").joinpath("wording.json").read_text(encoding="utf-8")))


class Exit(Part):
    code: str = ""
    url: str = ""
    """`{id}` stands for the participant's platform ID and `{code}` for the code."""

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        if not self.url:
            return self
        filled = self.url.replace("{id}", "1").replace("{code}", "1")
        parts = urlsplit(filled)
        if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", filled):
            raise ValueError("the url must be a whole web address without spaces, starting with https://.")
        if stray := re.search(r"\$?\{+[^}]*\}*|%SURVEY_CODE%|(?<==)XXXX\b", filled):
            raise ValueError(f"the url has {stray[0]}. Write {{id}} for the ID and {{code}} for the code.")
        if "{code}" in self.url and not self.code:
            raise ValueError("the url has {code}, but there is no code. Add one.")
        return self


class Chat(Part):
    least_turns: int = Field(5, ge=0)
    most_turns: int = Field(30, ge=1, le=10_000)
    least_minutes: float = Field(0, ge=0, le=1440)
    most_minutes: float | None = Field(None, gt=0, le=10_000)
    min_reply_seconds: float | None = Field(None, ge=0, le=60)
    """For every arm. Unset, the agent's own setting holds."""
    failures_before_exit: int = Field(2, ge=1)
    """After this many failed replies in a row, the technical-failure exit is offered."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.least_turns > self.most_turns:
            raise ValueError("least_turns is above most_turns. Change one of them.")
        if self.most_minutes is not None and self.least_minutes > self.most_minutes:
            raise ValueError("least_minutes is above most_minutes. Change one of them.")
        return self


class Mood(Part):
    every_turns: int = Field(0, ge=0)
    """0 never asks."""
    text: str = Field("How do you feel right now?", min_length=1)
    labels: tuple[str, ...] = Field(("Very bad", "Bad", "Neutral", "Good", "Very good"), min_length=2)


class Assignment(Part):
    seed: int = 1
    per_block: int = Field(2, ge=1, le=100)
    """How often each arm comes up in a block."""
    abandoned_after_minutes: float = Field(30, gt=0, le=100_000)
    replace_dropouts: bool = True
    """Whether the slot of someone who does not complete goes to the next arrival."""


class Design(Part):
    name: Label
    """Names the study in the data. Another name is another study."""
    title: str = "Research study"
    platform: Platform = "prolific"
    id_parameter: str | None = Field(None, pattern=r"^[\w.-]+$")
    guessable_ids: bool | None = None
    """Unset, SONA's and a lab's IDs count as guessable, and so does any short number."""
    conditions: dict[Label, dict[str, Any]] = Field(min_length=1, max_length=50)
    """Each arm's changes to the agent's settings."""
    sample_size: int = Field(200, ge=1, le=100_000)
    most_at_once: int = Field(200, ge=1)
    assignment: Assignment = Assignment()
    consent: str = Field(min_length=1)
    task: str = ""
    debrief: str = Field(min_length=1)
    contact: str = ""
    support_message: str | None = Field(None, min_length=1)
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    questionnaires: dict[Name, Questionnaire] = {}
    chat: Chat = Chat()
    mood: Mood = Mood()
    token_budget: int | None = Field(None, ge=1)
    tokens_per_participant: int = Field(200_000, ge=1)
    exits: dict[ExitName, Exit] = {}
    wording: dict[str, str] = Field({}, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _include_shipped(cls, source: Any) -> Any:
        """Shipped questionnaires are copied in, so that they are frozen with the rest."""
        if not isinstance(source, dict) or not isinstance(own := source.get("questionnaires", {}), dict):
            return source
        stages = [source.get(stage) for stage in ("before", "after")]
        asked = [name for stage in stages if isinstance(stage, list | tuple) for name in stage]
        shipped = {name: body for name, body in shipped_questionnaires().items() if name in asked}
        return source | {"questionnaires": shipped | own}

    @field_validator("wording")
    @classmethod
    def _complete_wording(cls, own: dict[str, str]) -> dict[str, str]:
        for key, text in own.items():
            if key not in default_wording():
                raise ValueError(f"there is no text called '{key}'. {suggest(key, default_wording())}")
            if not text.strip():
                raise ValueError(f"'{key}' is empty. Write a text, or remove it to get the default.")
        return default_wording() | own

    @model_validator(mode="after")
    def _check(self) -> Self:
        for stage, names in (("before", self.before), ("after", self.after)):
            for name in names:
                if name not in self.questionnaires:
                    known = [*self.questionnaires, *shipped_questionnaires()]
                    raise ValueError(
                        f"{stage} has '{name}', which is no questionnaire. {suggest(name, known)}"
                    )
                if names.count(name) > 1:
                    raise ValueError(f"{stage} has '{name}' twice. Remove one.")
        if self.token_budget is not None and self.token_budget <= self.tokens_per_participant:
            raise ValueError(
                f"token_budget must be above tokens_per_participant ({self.tokens_per_participant:,}), "
                "or one person could use it up."
            )
        if self.parameter in ("key", "study", "embed", "embed_options"):
            raise ValueError(f"id_parameter cannot be '{self.parameter}', which the link uses already.")
        return self

    @property
    def parameter(self) -> str:
        return self.id_parameter or ID_PARAMETERS[self.platform]

    @property
    def link(self) -> str:
        """What follows the server's address in the link that the platform is given."""
        placeholder = _PLATFORM_PLACEHOLDERS.get(self.platform)
        return f"/participant?study={quote(self.name)}" + (
            f"&{self.parameter}={placeholder}" if placeholder else ""
        )

    def is_guessable(self, platform_id: str) -> bool:
        if self.guessable_ids is not None:
            return self.guessable_ids
        short_number = platform_id.isdigit() and len(platform_id) < _SHORTEST_SECRET_NUMBER
        return short_number or self.platform in ("sona", "lab")

    @property
    def first_step(self) -> str:
        """The step that follows consent."""
        return "before" if self.before else "chat"

    def pages(self, stage: str) -> tuple[str, ...]:
        return {"before": self.before, "after": self.after}.get(stage, ())

    def exit_for(self, name: ExitName, platform_id: str = "") -> Exit:
        """With its link filled in. Someone who could not finish, through no fault of theirs, is paid."""
        fallbacks: dict[ExitName, ExitName] = {"failed": "completed", "stopped": "failed"}
        way_out = self.exits.get(name, Exit())
        if not (way_out.code or way_out.url) and name in fallbacks:
            return self.exit_for(fallbacks[name], platform_id)
        url = way_out.url or (_PROLIFIC_EXIT if way_out.code and self.platform == "prolific" else "")
        url = url.replace("{id}", quote(platform_id, safe="")).replace("{code}", quote(way_out.code, safe=""))
        return way_out.model_copy(update={"url": url})

    def say(self, key: str, **values: object) -> str:
        return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), self.wording[key])
