from pathlib import Path
from typing import Any

import click

from phonokern.cli import shared


@click.command("align")
@click.argument("model", type=shared.PATH)
@click.argument("corpus", type=shared.PATH)
@click.argument("out", type=shared.PATH)
@click.option("--text", help="The transcript, where CORPUS is one audio file.")
@shared.lexicon_option
@shared.g2p_option
@click.option("--diarize", is_flag=True, help="Part a plain transcript's words by speaker.")
@shared.speaker_options
@shared.format_option
@click.option("--check-tier", is_flag=True, help="Add a tier of the places to check.")
@click.option(
    "--afresh", is_flag=True, help="Place every boundary, ignoring the times in CORPUS's tiers."
)
@click.option(
    "--no-user-tiers",
    "user_tiers",
    is_flag=True,
    flag_value=False,
    default=True,
    help="Leave your own tiers out of the results, as new-fave needs.",
)
@click.option("--report", type=shared.PATH, help="Write an HTML page of the results here.")
@shared.tier_option
@shared.jobs_option
@shared.scheduler_option
def command(model: Path, corpus: Path, out: Path, **options: Any) -> None:
    """Find the times of the words and phones in CORPUS's transcripts.

    MODEL is `english`, `any` (for any language), or a file from `train`.

    OUT gets a result and a table of confidences for each recording; check.csv, which ranks
    what to check; and check.praat, which steps through it. Your own boundaries are kept.
    """
    from phonokern import align

    results = align(model, corpus, out, keep=False, **options)
    summary = f"{len(results.paths):,} result(s) are in {out}"
    if results.checks:
        summary += f", with {len(results.checks):,} place(s) to check in check.csv"
    click.echo(summary, err=True)
    shared.exit_if_left_out(results.problems)
