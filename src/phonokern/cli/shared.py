"""Options and endings that several commands have in common."""

from collections.abc import Sequence
from pathlib import Path

import click

from phonokern.core.errors import Problem

# Existence is left to the tasks: a missing file is exit code 1, not wrong usage.
PATH = click.Path(path_type=Path, readable=False)

jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), help="Cores to use.  [default: all]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
)
lexicon_option = click.option("--lexicon", type=PATH, help="Pronunciation dictionary.")


def exit_if_left_out(problems: Sequence[Problem]) -> None:
    """List what was left out, and end with exit code 1 if anything was."""
    for problem in problems:
        click.echo(f"Left out: {problem}", err=True)
    if problems:
        raise click.exceptions.Exit(1)
