from pathlib import Path

import click

from phonokern.cli.shared import PATH, exit_if_left_out
from phonokern.formats.limits import NGRAM_ORDER


@click.command("lm")
@click.argument("text", type=PATH)
@click.argument("out", type=PATH, metavar="OUT.arpa")
@click.option(
    "--order",
    type=click.IntRange(1, NGRAM_ORDER),
    default=3,
    show_default=True,
    help="Words in the longest n-gram.",
)
@click.option("--lexicon", type=PATH, help="Take the vocabulary from this dictionary.")
@click.option("--test", type=PATH, help="Measure perplexity on this text, not on held-out lines.")
def command(text: Path, out: Path, order: int, lexicon: Path | None, test: Path | None) -> None:
    """Estimate an n-gram language model for `recognize --lm`.

    TEXT is a file with a sentence on each line, or a corpus with transcripts.
    """
    from phonokern.tasks.lm import lm

    summary = lm(text, out, order=order, lexicon=lexicon, test=test)
    click.echo(summary)
    exit_if_left_out(summary.problems)
