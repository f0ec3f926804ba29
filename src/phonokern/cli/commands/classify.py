from pathlib import Path
from typing import Any

import click

from phonokern.cli import shared


@click.command("classify")
@click.argument("model", type=shared.PATH)
@click.argument("corpus", type=shared.PATH)
@click.argument("out", type=shared.PATH)
@click.option(
    "--acoustic",
    type=shared.ACOUSTIC,
    help="Decide by this model's frame scores.  [default: by the segment classifier]",
)
@shared.format_option
@shared.tier_option
@shared.jobs_option
def command(model: Path, corpus: Path, out: Path, **options: Any) -> None:
    """Label the intervals of CORPUS's phones tiers, with probabilities.

    Only the intervals' times are read, so they may be blank.
    """
    from phonokern.tasks.classify import TABLE_NAME, classify

    results = classify(model, corpus, out, **options)
    if results.segments:
        click.echo(f"Labelled {len(results.segments):,} segments; see {out / TABLE_NAME}", err=True)
    shared.exit_if_left_out(results.problems)
