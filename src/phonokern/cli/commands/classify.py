from pathlib import Path
from typing import Any

import click

from phonokern.cli import shared


@click.command("classify")
@click.argument("paths", type=shared.PATH, nargs=-1, required=True, metavar="[MODEL] CORPUS OUT")
@shared.labels_option
@click.option("--learn", metavar="TIER", help="Learn the codes on this tier, in place of a MODEL.")
@click.option(
    "--tokens",
    metavar="PATTERN",
    help='The phones to code, such as "t / vowel _ vowel".  [default: the intervals marked ?]',
)
@click.option("--encoder", metavar="NAME|FOLDER|none", help="With --learn: as for train.")
@click.option("--save", type=shared.PATH, metavar="MODEL", help="Save what --learn has learned.")
@click.option(
    "--table", type=shared.PATH, metavar="TABLE.csv", help="Add the labels to measure's table."
)
@click.option(
    "--acoustic",
    type=shared.ACOUSTIC,
    help="Decide by this model's frame scores.  [default: by the segment classifier]",
)
@shared.format_option
@shared.tier_option
@shared.jobs_option
def command(paths: tuple[Path, ...], **options: Any) -> None:
    """Label the intervals of CORPUS's phones tiers, or finish a coding of your own.

    With a MODEL, the intervals' labels do not matter, and they may all be blank. With --learn, the
    tokens that you have coded teach it to code the others.
    """
    from phonokern.tasks.classify import TABLE_NAME, classify

    if len(paths) != (3 if options["learn"] is None else 2):
        raise click.UsageError("give MODEL CORPUS OUT, or CORPUS OUT with --learn TIER")
    corpus, out = paths[-2:]
    results = classify(paths[0] if paths[2:] else None, corpus, out, **options)
    if results.agreement:
        count, share, baseline = results.agreement
        click.echo(
            f"Learned from {count:,} coded tokens. Held out in turn, {share:.0%} of them got your "
            f"code; always giving the commonest would get {baseline:.0%}.",
            err=True,
        )
    if results.segments:
        click.echo(f"Labelled {len(results.segments):,} segments; see {out / TABLE_NAME}", err=True)
    elif not results.problems:
        click.echo("Every token has a code already; mark others with ?, or use --tokens", err=True)
    shared.exit_if_left_out(results.problems)
