from pathlib import Path
from typing import Any

import click

from phonokern.cli.shared import PATH, exit_if_left_out, jobs_option, tier_option


@click.group("speakers")
def command() -> None:
    """Enrol speakers, and tell who speaks in a recording."""


@command.command("enroll")
@click.argument("corpus", type=PATH)
@click.argument("model", type=PATH)
@click.option("--fresh", is_flag=True, help="Forget the speakers that MODEL has.")
@tier_option
@jobs_option
def enroll_command(corpus: Path, model: Path, **options: Any) -> None:
    """Learn each speaker's voice, from a folder of recordings each.

    If MODEL exists, the speakers and recordings are added to it.
    """
    from phonokern.tasks.speakers import enroll

    enrolment = enroll(corpus, model, **options)
    click.echo(enrolment)
    exit_if_left_out(enrolment.problems)


@command.command("identify")
@click.argument("model", type=PATH)
@click.argument("corpus", type=PATH)
@click.option(
    "--unknown-prior",
    type=click.FloatRange(0, 1, max_open=True),
    help="Expected share of voices never enrolled; 0 never answers `unknown`.  [default: 0.05]",
)
@tier_option
@jobs_option
def identify_command(model: Path, corpus: Path, **options: Any) -> None:
    """Print each recording's likeliest speaker, as CSV: path,speaker,probability."""
    from phonokern.tasks.speakers import identify

    result = identify(model, corpus, **{k: v for k, v in options.items() if v is not None})
    click.echo(result.to_csv(), nl=False)
    exit_if_left_out(result.problems)
