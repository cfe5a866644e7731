"""What several commands share."""

import time
from typing import Annotated, Any

import typer
from tqdm import tqdm

from cai import AgentSettings
from study import warming
from uai.signals import Mode

RegulationOption = Annotated[
    str | None, typer.Option(help="A regulation model, in place of the one in the settings.")
]
ModeOption = Annotated[
    Mode | None, typer.Option(help="How messages are analysed, for appraisal and detection.")
]


def flag_settings(
    regulation: str | None = None, mode: Mode | None = None, flow: str | None = None
) -> dict[str, Any]:
    """The flags that were given, as changes to the settings."""
    given = {"regulation": regulation, "appraisal_mode": mode, "detection_mode": mode, "flow": flow}
    return {name: value for name, value in given.items() if value is not None}


def wait_for_models(settings: AgentSettings) -> None:
    """Load with a progress bar, because a first download can outlast any call's deadline."""
    warming.warm_up(settings)
    with tqdm(total=100, bar_format="{desc} {bar} {elapsed}", leave=False, delay=2) as bar:
        while status := warming.loading(settings):
            bar.set_description_str(status.message, refresh=False)
            bar.update(100 * (status.fraction or 0) - bar.n)
            time.sleep(0.2)
