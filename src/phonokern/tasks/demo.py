"""`demo`: train, align and recognise on the synthetic corpus that ships in the package."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from phonokern.core.errors import Problem
from phonokern.core.output import check_folder, write_output
from phonokern.core.types import StrPath
from phonokern.evaluation.scores import Scores
from phonokern.tasks.align import align
from phonokern.tasks.recognize import recognize
from phonokern.tasks.score import score
from phonokern.tasks.train import train

CORPUS = Path(__file__).resolve().parents[1] / "demo_corpus"


@dataclass(frozen=True)
class Demo:
    """The result of `demo`.

    Attributes
    ----------
    folder : Path
        Where the corpus, the model, the TextGrids and the report are.
    alignment, recognition : Scores
        On voices that were not heard in training.
    problems : tuple of Problem
        What was left out, and why.
    """

    folder: Path
    alignment: Scores
    recognition: Scores
    problems: tuple[Problem, ...]

    def __str__(self) -> str:
        return "\n".join(
            [
                "Synthetic speech, by voices unseen in training. Real speech scores worse.",
                f"\nAlignment\n{self.alignment}",
                f"\nRecognition\n{self.recognition}\n",
                f"TextGrids: {self.folder / 'aligned'} and {self.folder / 'recognized'}",
                f"Audio:     {self.folder / 'test'}",
                f"Report:    {self.folder / 'report.html'}",
                f"Model:     {self.folder / 'synthetic.model'}",
            ]
        )


def demo(out: StrPath | None = None, *, jobs: int | None = None) -> Demo:
    """Train on a small synthetic corpus, then align, recognise and score other voices.

    Parameters
    ----------
    out : str or path, optional
        The folder for the corpus, the model, TextGrids and a report. By default, a temporary one.
    jobs : int, optional
        The cores to use. By default, all.

    Returns
    -------
    Demo
    """
    folder = Path(out or tempfile.mkdtemp(prefix="phonokern-demo-")).absolute()
    check_folder(folder)
    for path in sorted(CORPUS.rglob("*.*")):
        copy, data = folder / path.relative_to(CORPUS), path.read_bytes()
        if not copy.is_file() or copy.read_bytes() != data:
            write_output(copy, data)
    lexicon, unseen = folder / "lexicon.dict", folder / "test"
    model = folder / "synthetic.model"
    training = train(folder / "train", model, lexicon=lexicon, encoder="none", jobs=jobs)
    aligned = align(training.model, unseen, folder / "aligned", afresh=True, jobs=jobs)
    recognized = recognize(training.model, unseen, folder / "recognized", jobs=jobs)
    return Demo(
        folder,
        cast(Scores, score(unseen, folder / "aligned")),
        cast(Scores, score(unseen, folder / "recognized", folder / "report.html")),
        (*training.problems, *aligned.problems, *recognized.problems),
    )
