from pathlib import Path

import click

from phonokern.cli.shared import LABEL_FORMAT, PATH, exit_if_left_out


@click.command("convert")
@click.argument("source", metavar="IN", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--format",
    type=LABEL_FORMAT,
    help="The format to write.  [default: by OUT's suffix; textgrid for a folder]",
)
@click.option("--tier", help="Convert only this tier, given by name or number.")
def command(source: Path, out: Path, format: str | None, tier: str | None) -> None:
    """Convert a label file, or a folder of them, to another format.

    Whatever the new format cannot hold is reported.
    """
    from phonokern.tasks.convert import convert

    done = convert(source, out, format, tier)
    for loss in done.losses:
        click.echo(f"Warning: {loss}", err=True)
    click.echo(f"Wrote {len(done.written):,} file(s) to {out}", err=True)
    exit_if_left_out(done.problems)
