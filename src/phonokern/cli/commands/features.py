from pathlib import Path
from typing import Any

import click

from phonokern.cli.shared import PATH, exit_if_left_out, jobs_option, scheduler_option


@click.command("features", context_settings={"show_default": True})
@click.argument("corpus", type=PATH)
@click.argument("out", type=PATH)
@click.option("--format", type=click.Choice(["npz", "htk", "kaldi"]), default="npz")
@click.option(
    "--kind",
    type=click.Choice(["mfcc", "deltas", "stacked", "autocorrelation"]),
    default="deltas",
    help="13 MFCCs alone, or with their deltas (39), neighbours (39) or autocorrelations (52).",
)
@click.option(
    "--mfcc",
    type=click.Choice(["kaldi", "htk", "thesis"]),
    default="kaldi",
    help="Whose way of computing MFCCs to follow.",
)
@click.option("--normalise", is_flag=True, help="Give each speaker mean 0 and variance 1.")
@jobs_option
@scheduler_option
def command(corpus: Path, out: Path, **options: Any) -> None:
    """Write MFCC features as NumPy, HTK or Kaldi files."""
    from phonokern.tasks.features import features

    done = features(corpus, out, keep=False, **options)
    click.echo(f"Wrote the features of {len(done.written):,} recording(s) to {out}", err=True)
    exit_if_left_out(done.problems)
