"""Options and endings that several commands have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from phonokern.core.encoding import using_code_page
from phonokern.core.errors import Problem

# Existence is left to the tasks: a missing file is exit code 1, not wrong usage.
PATH = click.Path(path_type=Path, readable=False)

jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), help="Cores to use.  [default: all]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
)
lexicon_option = click.option("--lexicon", type=PATH, help="Pronunciation dictionary.")
labels_option = click.option(
    "--labels", type=PATH, metavar="FOLDER", help="Take the tiers from this folder of results."
)
tier_option = click.option(
    "--tier",
    multiple=True,
    metavar="NAME[=ROLE]",
    help="Take the speech from this tier; or read it as phones, words, utterances or notes. "
    "May be repeated.",
)
g2p_option = click.option(
    "--g2p", type=PATH, metavar="TABLE", help="Spelling-to-sound rules for words in no dictionary."
)
LABEL_FORMAT = click.Choice(
    ["textgrid", "eaf", "audacity", "htk", "mlf", "ctm", "rttm", "timit", "wrd", "txt", "srt"],
    case_sensitive=False,
)
format_option = click.option(
    "--format",
    type=LABEL_FORMAT,
    default="textgrid",
    show_default=True,
    help="The format of the results.",
)
ACOUSTIC = click.Choice(["kernel", "network", "pairwise", "sme", "gmm"])
acoustic_option = click.option(
    "--acoustic", type=ACOUSTIC, help="The model's own, or gmm, which every model also holds."
)


_ENCODING = click.Option(
    ["--encoding"],
    metavar="NAME",
    expose_value=False,
    callback=lambda context, _, name: context.with_resource(using_code_page(name)),
    help="The code page of text files that are not Unicode, such as cp1252.",
)


def with_encoding_option(command: click.Command) -> click.Command:
    """Give `--encoding` to `command`, or to each command of a group, and return it."""
    for one in command.commands.values() if isinstance(command, click.Group) else [command]:
        if _ENCODING not in one.params:
            one.params.append(_ENCODING)
    return command


def speaker_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a `command` the options --speakers and --voices."""
    number = click.option(
        "--speakers",
        type=click.IntRange(min=1),
        metavar="N",
        help="How many people speak in each recording.  [default: found]",
    )
    voices = click.option(
        "--voices",
        type=PATH,
        metavar="MODEL",
        help="Name the speakers that this model has enrolled.",
    )
    return number(voices(command))


def exit_if_left_out(problems: Sequence[Problem]) -> None:
    """List what was left out, and end with exit code 1 if anything was."""
    for problem in problems:
        click.echo(f"Left out: {problem}", err=True)
    if problems:
        raise click.exceptions.Exit(1)
