"""The `menshen` command. Each command's module is imported only when it runs."""

import os
import sys

from cyclopts import App

from menshen import __version__
from menshen.cli.terminal import safe, say
from menshen.errors import MenshenError

# The help given here replaces the opening of the command's docstring, so it says all that --help should.
app = App(name="menshen", help="Check an LLM agent's tool call before it runs.", version=__version__)
app.command(
    "menshen.cli.check:check",
    name="check",
    help="Judge steps, samples or an audit log.\n\n"
    "Exits 0 when all are allowed, 1 when some are blocked, and 2 when some could not be read or checked.",
)
app.command(
    "menshen.cli.evaluate:evaluate",
    name="eval",
    help="Compare guards on a labelled set.\n\nExits 2 when a record was unreadable or a guard answered no step.",
)
app.command(
    "menshen.cli.agentdojo:agentdojo",
    name="agentdojo",
    help="Run AgentDojo with and without the guard.\n\nExits 2 when some runs failed; those count in no rate.",
)
app.command("menshen.cli.data:app", name="data", help="Build, review and freeze test sets.")
app.command("menshen.cli.train:train", name="train", help="Fit the embedded model, or a LoRA judge.")
app.command("menshen.cli.train:mine", name="mine", help="Find benign steps that a model blocks.")
app.command("menshen.cli.train:calibrate", name="calibrate", help="Set a model's threshold on your own steps.")
app.command(
    "menshen.cli.serve:serve",
    name="serve",
    help="Run the HTTP service.\n\nIf MENSHEN_SERVICE_TOKEN is set, callers must send it as a bearer token.",
)


def main() -> None:
    try:
        app()
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Without this, Python reports the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
    except (MenshenError, OSError) as error:
        say("\n".join(map(safe, f"menshen: {error}".split("\n"))), sys.stderr)
        sys.exit(2)
