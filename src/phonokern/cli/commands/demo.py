from pathlib import Path

import click

from phonokern.cli import shared


@click.command("demo")
@click.argument("out", type=shared.PATH, required=False)
@shared.jobs_option
def command(out: Path | None, jobs: int | None) -> None:
    """Train, align and recognise on a small synthetic corpus.

    The results go to OUT, or to a new temporary folder.
    """
    from phonokern import demo

    outcome = demo(out, jobs=jobs)
    click.echo(outcome)
    shared.exit_if_left_out(outcome.problems)
