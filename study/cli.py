"""The `cognitive-interface` command."""

import sys

import typer

from study.commands import backups, basics, conversations, exports, simulate, studies, validate
from study.config import load_environment
from study.errors import UserError

app = typer.Typer(
    help="Run studies with a chat agent that has engineered emotions and regulated social behaviour.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can print local variables, and so keys.
    pretty_exceptions_enable=False,
)
for command in (basics.serve, basics.init, basics.check, conversations.chat, conversations.appraise):
    app.command()(command)
app.command()(validate.validate)
app.command()(exports.export)
app.command()(exports.verify)
app.command()(simulate.simulate)
app.command()(backups.backup)
app.command()(backups.restore)
app.add_typer(studies.study, name="study")
app.command()(studies.erase)


def main() -> None:
    try:
        load_environment()
        app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except UnicodeDecodeError:
        sys.exit("Error: .env or the input is not UTF-8 text. Save it again as UTF-8.")
