from pathlib import Path
from typing import Any

import click

from phonokern.cli.shared import PATH, exit_if_left_out, jobs_option, speaker_options, tier_option


@click.group("speakers")
def command() -> None:
    """Enrol speakers, tell whose a recording is, and find who speaks when."""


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
    help="Expected share of voices never enrolled; 0 never answers `unknown`.  [default: 0.4]",
)
@tier_option
@jobs_option
def identify_command(model: Path, corpus: Path, **options: Any) -> None:
    """Print each recording's likeliest speaker, as CSV: path,speaker,probability."""
    from phonokern.tasks.speakers import identify

    result = identify(model, corpus, **{k: v for k, v in options.items() if v is not None})
    click.echo(result.to_csv(), nl=False)
    exit_if_left_out(result.problems)


@command.command("diarize")
@click.argument("corpus", type=PATH)
@click.argument("out", type=PATH)
@speaker_options
@click.option(
    "--format",
    type=click.Choice(["textgrid", "eaf", "rttm"], case_sensitive=False),
    default="textgrid",
    show_default=True,
    help="The format of the results.",
)
@jobs_option
def diarize_command(corpus: Path, out: Path, **options: Any) -> None:
    """Find who speaks when, and write a tier of turns for each speaker."""
    from phonokern import diarize

    results = diarize(corpus, out, keep=False, **options)
    click.echo(f"{len(results.paths):,} result(s) are in {out}", err=True)
    exit_if_left_out(results.problems)
