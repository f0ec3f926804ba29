from pathlib import Path

import click

from phonokern.cli.shared import PATH


@click.command("inspect")
@click.argument("file", type=PATH)
@click.option(
    "--as",
    "kind",
    type=click.Choice(["audio", "labels", "lexicon", "lm", "svmlight", "model"]),
    help="Read it as this kind of file.  [default: what it looks like]",
)
@click.option("--json", "as_json", is_flag=True, help="Print all that was read, as JSON.")
@click.option("--sentence", multiple=True, help="Score this sentence with the language model.")
def command(file: Path, kind: str | None, as_json: bool, sentence: tuple[str, ...]) -> None:
    """Show how a file is read."""
    from phonokern.tasks.inspect import inspect

    found = inspect(file, kind, sentence)
    click.echo(found.to_json() if as_json else str(found))
