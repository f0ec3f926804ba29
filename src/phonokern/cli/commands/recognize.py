from pathlib import Path
from typing import Any

import click

from phonokern.cli import shared


@click.command("recognize")
@click.argument("model", type=shared.PATH)
@click.argument("corpus", type=shared.PATH)
@click.argument("out", type=shared.PATH)
@shared.lexicon_option
@click.option("--lm", type=shared.PATH, help="ARPA language model.  [default: the training text's]")
@click.option("--phones", is_flag=True, help="Recognise phones, with a phone n-gram.")
@click.option(
    "--nbest",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="N",
    help="Also list the N best sentences.",
)
@click.option("--second-pass", is_flag=True, help="Let SVMs choose between minimal pairs.")
@shared.acoustic_option
@click.option(
    "--diarize/--no-diarize",
    default=True,
    help="Find the speakers of long recordings, and draft their utterances.  [default: on]",
)
@shared.speaker_options
@shared.format_option
@shared.tier_option
@shared.jobs_option
@shared.scheduler_option
def command(model: Path, corpus: Path, out: Path, **options: Any) -> None:
    """Recognise the words in CORPUS's recordings."""
    from phonokern import recognize

    results = recognize(model, corpus, out, keep=False, **options)
    click.echo(f"{len(results.paths):,} result(s) are in {out}", err=True)
    shared.exit_if_left_out(results.problems)
