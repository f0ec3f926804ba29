from pathlib import Path
from typing import Any

import click

from phonokern.cli.shared import PATH, exit_if_left_out, tier_option


@click.command("score")
@click.argument("reference", type=PATH)
@click.argument("out", type=PATH)
@click.option("--report", type=PATH, metavar="FILE.html", help="Also write a page to look through.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--phone-map", type=PATH, help="Each line lists phones that count as the same.")
@click.option("--sclite", is_flag=True, help="Weight edits as sclite does, not all alike.")
@click.option(
    "--collar",
    type=float,
    default=0.0,
    metavar="SECONDS",
    help="For turns: leave this much unscored on each side of a boundary.",
)
@tier_option
def command(reference: Path, out: Path, as_json: bool, **options: Any) -> None:
    """Measure the results in OUT against a reference.

    REFERENCE is a corpus, a Sphinx .transcription file, or label files. A recording that has no
    result counts as wrong. RTTM, and the results of `speakers diarize`, get diarisation error.
    """
    from phonokern.tasks.score import score

    scores = score(reference, out, **options)
    click.echo(scores.to_json() if as_json else scores)
    for name in scores.missing:
        click.echo(f"No result: {name}", err=True)
    exit_if_left_out(scores.problems)
