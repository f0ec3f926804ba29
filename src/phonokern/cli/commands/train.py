from pathlib import Path
from typing import Any

import click

from phonokern.cli import shared


@click.command("train")
@click.argument("corpus", type=shared.PATH)
@click.argument("model", type=shared.PATH)
@shared.lexicon_option
@shared.g2p_option
@click.option(
    "--from",
    "start_from",
    type=shared.PATH,
    metavar="MODEL",
    help="Build on this model: its aligner learns what is new or corrected in CORPUS.",
)
@click.option(
    "--only",
    metavar="PARTS",
    help="Train only these of aligner,recognizer,classifier.  [default: all; with --from, aligner]",
)
@click.option(
    "--encoder",
    metavar="NAME|FOLDER|none",
    help="The pretrained encoder, downloaded once; none needs no network.  [default: whisper-base]",
)
@click.option(
    "--text",
    type=shared.PATH,
    multiple=True,
    help="More text in the language, a sentence on each line; may be repeated.",
)
@click.option(
    "--acoustic",
    type=shared.ACOUSTIC,
    help="The recognizer's acoustic model.  [default: kernel; without an encoder, network]",
)
@click.option(
    "--sme",
    multiple=True,
    metavar="NAME=VALUE",
    help="A setting of --acoustic sme; may be repeated.",
)
@click.option(
    "--rate",
    type=click.IntRange(4000, 48000),
    help="The model's sample rate.  [default: 16000, or the corpus's lowest]",
)
@click.option("--states", type=click.IntRange(3, 5), default=3, help="States in a phone's HMM.")
@click.option("--skips", is_flag=True, help="Let a path jump over a state.")
@click.option("--back-jumps", is_flag=True, help="Let a path return to the state before.")
@shared.tier_option
@shared.jobs_option
@shared.scheduler_option
def command(
    corpus: Path, model: Path, states: int, skips: bool, back_jumps: bool, **options: Any
) -> None:
    """Train an aligner, recogniser and phone classifier on CORPUS."""
    from phonokern import Topology, train

    options["sme"] = dict(setting.partition("=")[::2] for setting in options["sme"])
    training = train(corpus, model, topology=Topology(states, skips, back_jumps), **options)
    click.echo(f"Saved the model as {model}", err=True)
    shared.exit_if_left_out(training.problems)
