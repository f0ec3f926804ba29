"""Fit the calibration of boundary confidences by logistic regression, on held-out speakers.

    python scripts/fit_boundary_confidence.py CORPUS [--folds 4]

CORPUS has phone times. For each fold of its speakers, an aligner is trained on the other speakers'
phone strings, without their times, and aligns the fold's own. The times only say which boundaries
came out right. The script prints weights for DEFAULT_CALIBRATION in
src/phonokern/alignment/confidence.py, and changes nothing.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_val_predict

from phonokern.alignment.confidence import DEFAULT_CALIBRATION, TOLERANCE, BoundaryCalibration
from phonokern.alignment.excerpts import choose_excerpts, whole_utterances
from phonokern.alignment.features import AlignerTransform
from phonokern.alignment.paths import best_path
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.alignment.settings import AlignerSettings, default_front_end
from phonokern.alignment.training import TranscribedExample, fit_aligner
from phonokern.core.types import Array
from phonokern.corpus.read import read_corpus
from phonokern.frontend.base import Features
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary

FRONT_END = default_front_end(16000)


class Reference(NamedTuple):
    """A run of marked phones.

    Attributes
    ----------
    speaker : str
    audio : Features
    phones : list of int
        Their numbers.
    edges : ndarray of shape (phones, 2)
        Their starts and ends, in seconds from the start of `audio`.
    """

    speaker: str
    audio: Features
    phones: list[int]
    edges: Array

    def example(self, transform: AlignerTransform) -> TranscribedExample:
        """The phone string without its times. Each phone is a word, so pauses may come anywhere."""
        words = [[((phone,), 1.0)] for phone in self.phones]
        return TranscribedExample(transform.apply(self.audio), words)


def read_references(corpus: Path) -> tuple[list[Reference], list[str]]:
    """As much of `corpus`'s timed speech as an aligner trains on, and its phones' labels."""
    vocabulary = Vocabulary(RESERVED_PHONES, {})
    excerpts = choose_excerpts(whole_utterances(read_corpus(corpus, need="phone_times")))
    references = [
        Reference(
            one.utterance.speaker,
            FRONT_END.read(one.segment),
            [vocabulary.number(phone.label) for phone in one.phones],
            np.array([phone[:2] for phone in one.phones]) - one.segment.start,
        )
        for one in excerpts
        if one.phones
    ]
    return references, vocabulary.phones


def trained_refiner(references: list[Reference], labels: list[str]) -> BoundaryRefiner:
    """The refiner of an aligner that is trained on the phone strings of `references`."""
    transform = AlignerTransform.fit(FRONT_END, AlignerSettings(), (r.audio for r in references))
    examples = [reference.example(transform) for reference in references]
    return fit_aligner(labels, transform, examples, []).refiner(labels)


def judged_boundaries(reference: Reference, refiner: BoundaryRefiner) -> Array:
    """A row for each boundary of `reference`: its predictors, then 1 if `refiner` got it right."""
    features, words = reference.example(refiner.models.transform)
    path = best_path(refiner.models, features, words)
    if not len(path.phones):
        return np.empty((0, len(BoundaryCalibration._fields)))
    positions, predictors = refiner.refine(features, path)
    places = np.flatnonzero(path.words >= 0)[:, None] + [0, 1]
    errors = FRONT_END.clock.boundary_seconds(positions[places]) - reference.edges
    # A boundary that two phones share counts once.
    places, first = np.unique(places, return_index=True)
    return np.column_stack([predictors[places], np.abs(errors.ravel()[first]) <= TOLERANCE])


def main() -> None:
    """Print the present and the fitted weights, and how well each predicts held-out boundaries."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="recordings with phone times")
    parser.add_argument("--folds", type=int, default=4, help="groups of speakers")
    options = parser.parse_args()
    references, labels = read_references(options.corpus)
    speakers = [reference.speaker for reference in references]
    if not 2 <= options.folds <= len(set(speakers)):
        parser.error(f"need from 2 folds to one for each of the {len(set(speakers))} speaker(s)")
    tables = []
    for training, held_out in GroupKFold(options.folds).split(speakers, groups=speakers):
        refiner = trained_refiner([references[n] for n in training], labels)
        tables.append(np.concatenate([judged_boundaries(references[n], refiner) for n in held_out]))
    folds = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    rows = np.concatenate(tables)
    predictors, right = rows[:, :-1], rows[:, -1]

    regression = LogisticRegression(max_iter=1000).fit(predictors, right)
    fitted = BoundaryCalibration(*regression.intercept_, *regression.coef_[0])
    print(f"{len(right):,} boundaries of {len(set(speakers))} speakers, {right.mean():.1%} right")
    print(f"{'':16}{'default':>9}{'fitted':>9}")
    for name, default, weight in zip(fitted._fields, DEFAULT_CALIBRATION, fitted, strict=True):
        print(f"{name:16}{default:9.3f}{weight:9.3f}")
    unseen = cross_val_predict(
        regression, predictors, right, groups=folds, cv=LeaveOneGroupOut(), method="predict_proba"
    )[:, 1]
    print("Each fold, with weights fitted on the others:")
    for name, metric in (("log loss", log_loss), ("ROC AUC", roc_auc_score)):
        default = metric(right, DEFAULT_CALIBRATION.probabilities(predictors))
        print(f"{name:16}{default:9.3f}{metric(right, unseen):9.3f}")


if __name__ == "__main__":
    main()
