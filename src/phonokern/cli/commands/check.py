from pathlib import Path
from typing import Any

import click

from phonokern.cli.shared import PATH, g2p_option, jobs_option, lexicon_option, tier_option


@click.command("check")
@click.argument("corpus", type=PATH)
@lexicon_option
@g2p_option
@click.option("--model", type=PATH, help="Check words and phones against this model.")
@tier_option
@jobs_option
def command(corpus: Path, **options: Any) -> None:
    """List every problem in a corpus, and what to do about it.

    Ends with code 1 if training or alignment would leave anything out.
    """
    from phonokern.tasks.check import check

    report = check(corpus, **options)
    click.echo(report)
    if report.problems:
        raise click.exceptions.Exit(1)
