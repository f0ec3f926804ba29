from pathlib import Path

import click

from phonokern.cli.shared import PATH, jobs_option
from phonokern.studies.catalogue import DEFAULT_SIZE, MIN_SIZE, STUDIES

_LIST = "\b\nStudies:\n" + "\n".join(f"  {name:<14}{what}" for name, what in STUDIES.items())


@click.command("study", epilog=_LIST)
@click.argument("name", metavar="NAME", type=click.Choice(list(STUDIES)))
@click.argument("data", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--size",
    type=click.IntRange(min=MIN_SIZE),
    default=DEFAULT_SIZE,
    show_default=True,
    help="The most training examples in each fold.",
)
@jobs_option
def command(name: str, data: Path, out: Path, size: int, jobs: int | None) -> None:
    """Repeat an experiment of the papers, and write its table and plot.

    DATA is a corpus with TIMIT's phone labels or, where the list says so, a table of formants.
    """
    from phonokern.studies.run import study

    click.echo(study(name, data, out, size=size, jobs=jobs))
    click.echo(f"Wrote {out / name}.csv and {out / name}.png", err=True)
