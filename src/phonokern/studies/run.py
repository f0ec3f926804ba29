"""`study`: run one experiment, and write its table and its plot."""

import importlib
from pathlib import Path

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import PhonokernError
from phonokern.core.output import check_output, stamped, write_output
from phonokern.core.parallel import workers
from phonokern.core.types import StrPath
from phonokern.formats.table import dump_csv
from phonokern.studies.catalogue import DEFAULT_SIZE, MIN_SIZE, STUDIES
from phonokern.studies.findings import Findings

_STAMP = "study"


@takes_encoding
def study(
    name: str,
    data: StrPath,
    out: StrPath | None = None,
    *,
    size: int = DEFAULT_SIZE,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Findings:
    """Run one of the experiments of the thesis or the essay.

    Parameters
    ----------
    name : str
        A key of `catalogue.STUDIES`.
    data : path-like
        A corpus with TIMIT's phone labels and times. `vowels` and `sweep` also take a table of
        formants, and `speaker-id` takes any corpus of several speakers.
    out : path-like, optional
        A folder for NAME.csv and NAME.png, and for NAME-details.csv if the study has one.
    size : int, default=DEFAULT_SIZE
        The greatest number of training examples in each fold.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The number of cores to use; all by default.

    Returns
    -------
    Findings
        The table, the figure and a note on the method.
    """
    if name not in STUDIES:
        raise PhonokernError(f"unknown study {name!r}; choose from {', '.join(STUDIES)}")
    if size < MIN_SIZE:
        raise PhonokernError(f"size must be at least {MIN_SIZE}, not {size}")
    endings = (".csv", "-details.csv", ".png") if out is not None else ()
    paths = [Path(out or "") / (name + ending) for ending in endings]
    for path in paths:
        check_output(path, replaceable=stamped(_STAMP))

    import matplotlib.style

    from phonokern.studies.plots import STYLE

    run = importlib.import_module(f"phonokern.studies.{name.replace('-', '_')}").run
    with workers(jobs), matplotlib.style.context(STYLE):
        findings: Findings = run(Path(data), size)
        for path, content in zip(paths, _contents(findings) if paths else (), strict=True):
            if content:
                write_output(path, content, replaceable=stamped(_STAMP), stamp=_STAMP)
    return findings


def _contents(findings: Findings) -> list[bytes | None]:
    from phonokern.core.figures import png_of

    tables = findings.table, findings.details
    files = [dump_csv(*table.flat(), bom=True) if table else None for table in tables]
    return [*files, png_of(findings.figure)]
