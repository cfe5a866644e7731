"""C-AI, slow and verbal: behaviour rules, flows, prompts, a turn's steps and the model providers."""

from cai.settings import AgentSettings
from cai.step import AgentState, Step, advance

__all__ = ["AgentSettings", "AgentState", "Step", "advance"]
