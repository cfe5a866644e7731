"""Is everything in order: the whole of the settings, the detectors and the language model?"""

from cai import AgentSettings
from cai.providers import Call, Message, Request, open_model
from study.config import Config
from study.errors import UserError
from study.live.protocol import draft_protocol
from study.simulation import load_personas


def check_sections(config: Config) -> None:
    """Check the parts of `config.json` that are not the agent's."""
    load_personas(config)
    if "study" in config.source:
        draft_protocol(config)


def check_model(settings: AgentSettings) -> Call:
    """Have the language model generate a few words."""
    request = Request("check", "Answer in one short sentence.", (Message("user", "Say hello."),))
    call = open_model(settings.model).generate(request, lambda text: len(text) < 20)
    if call.outcome != "ok":
        raise UserError(f"The language model {call.model} did not answer. {call.problem}")
    return call
