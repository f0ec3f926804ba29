from pathlib import Path
from typing import Any

import click

from phonokern.cli.shared import PATH, jobs_option

_POSITIVE = click.FloatRange(min=0, min_open=True)
_SHARE = click.FloatRange(min=0, max=1, min_open=True)


def _gamma(context: click.Context, option: click.Parameter, text: Any) -> Any:
    return text if text in (None, "scale", "auto") else _POSITIVE.convert(text, option, context)


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    return text and [name.strip() for name in text.split(",")]


@click.group("svm")
def command() -> None:
    """Train and use an SVM on any svmlight or CSV file."""


@command.command()
@click.argument("data", type=PATH)
@click.argument("model", type=PATH)
@click.option(
    "--type",
    type=click.Choice(["svc", "nu-svc", "svr", "nu-svr", "one-class"]),
    help="A classifier, a regressor or a detector of outliers.  [default: svc]",
)
@click.option(
    "--kernel", type=click.Choice(["rbf", "linear", "poly", "sigmoid"]), help="[default: rbf]"
)
@click.option("--cost", "-C", "-c", "C", type=_POSITIVE, help="Penalty C on errors.  [default: 1]")
@click.option("--nu", type=_SHARE, help="Of nu-svc, nu-svr and one-class.  [default: 0.5]")
@click.option("--epsilon", type=click.FloatRange(min=0), help="Of svr.  [default: 0.1]")
@click.option("--gamma", "-g", callback=_gamma, help="A number, scale or auto.  [default: scale]")
@click.option("--degree", type=click.IntRange(min=0), help="Of poly.  [default: 3]")
@click.option("--coef0", type=float, help="Of poly and sigmoid.  [default: 0]")
@click.option("--search", is_flag=True, help="Choose C and gamma by cross-validation.")
@click.option("--standardise", is_flag=True, help="Give every column the same spread.")
@click.option("--probability", is_flag=True, default=None, help="Also learn class probabilities.")
@click.option(
    "--balanced",
    "class_weight",
    flag_value="balanced",
    default=None,
    help="Weigh rare classes as much as common ones.",
)
@click.option("--multi-class", type=click.Choice(["ovo", "ovr", "joint"]), help="[default: ovo]")
@click.option("--label", metavar="NAME", help="A table's column of labels, by heading or number.")
@click.option(
    "--columns", metavar="A,B", callback=_names, help="A table's features.  [default: all]"
)
@click.option("--format", type=click.Choice(["phonokern", "libsvm"]), help="[default: phonokern]")
@jobs_option
def train(data: Path, model: Path, **options: Any) -> None:
    """Train an SVM on DATA and write it to MODEL."""
    from phonokern.tasks.svm_files import svm_train

    given = {name: value for name, value in options.items() if value is not None}
    click.echo(svm_train(data, model, **given))


@command.command()
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option("--probabilities", is_flag=True, help="Print a CSV table of class probabilities.")
@jobs_option
def predict(model: Path, data: Path, probabilities: bool, jobs: int | None) -> None:
    """Print a label or a value for each row of DATA. MODEL may also be a LIBSVM model."""
    from phonokern.tasks.svm_files import svm_predict

    predictions = svm_predict(model, data, probabilities=probabilities, jobs=jobs)
    click.echo(predictions.as_csv(), nl=False)
    if predictions.accuracy is not None:
        click.echo(f"Accuracy {predictions.accuracy:.2%} of {len(predictions.labels):,}", err=True)
    if predictions.error is not None:
        click.echo(f"RMS error {predictions.error:.4g} on {len(predictions.labels):,}", err=True)
