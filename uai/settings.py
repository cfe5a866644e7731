"""What a researcher may choose about the local detectors."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class DetectorSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    embedding_model: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    """A sentence-transformers model: its name on Hugging Face, or a folder."""
    entailment_model: str = Field("MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33", min_length=1)
    """A classifier with an `entailment` label: its name on Hugging Face, or a folder."""
    precision: Literal["int8", "float32"] = "int8"
    """The models' arithmetic; `float32` is slower."""
    lenses: tuple[str, ...] = Field(
        ("The speaker is angry at you.", "The speaker agrees.", "You are wrong.", "This is positive."),
        min_length=1,
        max_length=8,
    )
    """Hypotheses put to every message and anchor. How the entailment model reacts shows which are alike."""
