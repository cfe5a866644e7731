"""`serve`, `init` and `check`."""

import os
import sys
import tomllib
from collections.abc import Iterator, Mapping
from importlib.resources import files
from importlib.util import find_spec
from typing import Annotated, Any

import typer

from study.appraising import appraise_message
from study.checking import check_model, check_sections
from study.commands.options import wait_for_models
from study.config import config_path, load_config
from study.errors import UserError
from study.lab import Lab
from study.starter import starting_config


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8501,
    address: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Start the app."""
    check_sections(load_config())
    script = find_spec("cognitive_interface")
    if script is None or script.origin is None:
        raise UserError("cognitive_interface.py is missing. Install the package again.")
    # -P keeps a researcher's own study.py, in the working folder, from standing in for our package.
    os.execv(
        sys.executable,
        [sys.executable, "-P", "-m", "streamlit", "run", script.origin, *server_flags(address, port)],
    )


def server_flags(address: str, port: int) -> list[str]:
    """As flags, because Streamlit would not find a config.toml inside an installed package."""
    options = tomllib.loads(files("study.commands").joinpath("streamlit.toml").read_text(encoding="utf-8"))
    options["server"] |= {"address": address, "port": port}
    return list(_flags(options))


def _flags(options: Mapping[str, Any], prefix: str = "--") -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _flags(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}={str(value).lower() if isinstance(value, bool) else value}"


def init() -> None:
    """Write a starting config.json here."""
    path = config_path()
    if path.exists():
        raise UserError(f"{path} exists already. Move it away first if you want to start afresh.")
    path.write_text(starting_config(), encoding="utf-8")
    typer.echo(f"Wrote {path}. Next: cognitive-interface check, then cognitive-interface serve.")


def check() -> None:
    """Validate the settings, open the database and have the models answer."""
    config = load_config()
    check_sections(config)
    typer.echo(f"Settings: fine ({config.path if config.path.exists() else 'the defaults'}).")
    with Lab() as lab:
        typer.echo(f"Database: fine ({lab.database.engine.dialect.name}, data folder {lab.folder}).")
    wait_for_models(config.agent)
    appraise_message(config.agent_with({"appraisal_mode": "uai", "detection_mode": "uai"}), "Hello.")
    typer.echo("Detectors: fine.")
    call = check_model(config.agent)
    typer.echo(f"Language model: fine ({call.model} answered in {call.seconds:.1f} s).")
