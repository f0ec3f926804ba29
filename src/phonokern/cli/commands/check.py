from pathlib import Path

import click

from phonokern.cli.shared import PATH, jobs_option, lexicon_option


@click.command("check")
@click.argument("corpus", type=PATH)
@lexicon_option
@click.option("--model", type=PATH, help="Check words and phones against this model.")
@jobs_option
def command(corpus: Path, lexicon: Path | None, model: Path | None, jobs: int | None) -> None:
    """List every problem in a corpus, and what to do about it.

    Ends with code 1 if training or alignment would leave anything out.
    """
    from phonokern.tasks.check import check

    report = check(corpus, lexicon, model, jobs=jobs)
    click.echo(report)
    if report.problems:
        raise click.exceptions.Exit(1)
