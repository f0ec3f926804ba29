from pathlib import Path
from typing import Any

import click

from phonokern.cli import shared


@click.command("align")
@click.argument("model", type=shared.PATH)
@click.argument("corpus", type=shared.PATH)
@click.argument("out", type=shared.PATH)
@shared.lexicon_option
@shared.acoustic_option
@shared.format_option
@shared.jobs_option
@shared.scheduler_option
def command(model: Path, corpus: Path, out: Path, **options: Any) -> None:
    """Find the times of the words and phones in CORPUS's transcripts."""
    from phonokern import align

    results = align(model, corpus, out, keep=False, **options)
    click.echo(f"{len(results.paths):,} result(s) are in {out}", err=True)
    shared.exit_if_left_out(results.problems)
