from pathlib import Path
from typing import Any

import click

from phonokern.cli import shared


@click.command("measure")
@click.argument("corpus", type=shared.PATH)
@click.argument("table", type=shared.PATH, metavar="TABLE.csv")
@shared.labels_option
@click.option(
    "--vowels",
    metavar="LABELS",
    help='The vowels, such as "a e i o u".  [default: known from IPA, ARPAbet, SAMPA or letters]',
)
@click.option("--plots/--no-plots", default=True, help="Draw the vowel plots.  [default: yes]")
@shared.tier_option
@shared.jobs_option
def command(corpus: Path, table: Path, **options: Any) -> None:
    """Measure each phone's duration, f0, intensity, formants and spectral moments.

    The times come from CORPUS's phones tiers, or from --labels. A vowel plot for each speaker goes
    into the folder TABLE_vowels.
    """
    from phonokern.tasks.measure import measure

    results = measure(corpus, table, **options)
    is_vowel = results.columns["type"] == "vowel"
    doubtful = results.columns["doubtful"][is_vowel].sum()
    counts = f"{len(results):,} phones, with {doubtful:,} of {is_vowel.sum():,} vowels doubtful"
    plots = "".join(f" and {path.parent}" for path in [*results.plots.values()][:1])
    click.echo(f"Measured {counts}; see {table}{plots}", err=True)
    shared.exit_if_left_out(results.problems)
