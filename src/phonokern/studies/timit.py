"""A corpus with TIMIT's labels as frames, split so that no test speaker is trained on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log, track
from phonokern.core.types import Array
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import segment_of
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.mfcc import PRESETS, warp_matrix
from phonokern.frontend.normalise import Moments, speaker_moments
from phonokern.sme.partition import CLASSES
from phonokern.sme.phone_sets import ELEVEN
from phonokern.sme.windows import PhoneSpan, SegmentedFrames, Windows, cut_windows

SETTINGS = PRESETS["thesis"]
FOLDS = 4
_DIALECT_SENTENCES = ("sa1", "sa2")  # read by every speaker, so they would flatter any system
_CORE_TEST = frozenset(
    """mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 mbpm0 mklt0 fnlp0
    mcmj0 mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0""".split()  # noqa: SIM905
)


class TimitSentence(NamedTuple):
    """One utterance's MFCCs and phones.

    Attributes
    ----------
    speaker : int
        The speaker's number.
    frames : ndarray of shape (n_warps, n_frames, n_coefficients)
        MFCCs with CMVN by speaker, under each warp. The first is unwarped.
    phones : Sequence[tuple[int, int, str]]
        Each phone's first frame, the frame after its last, and its label.
    """

    speaker: int
    frames: Array
    phones: Sequence[tuple[int, int, str]]


class SpeakerSplit(NamedTuple):
    """The speakers of one fold.

    Attributes
    ----------
    train : ndarray
        The numbers of the training speakers.
    test : ndarray
        The numbers of the test speakers.
    """

    train: Array
    test: Array


@dataclass(frozen=True)
class Timit:
    """A corpus with TIMIT's labels, ready for the studies.

    Attributes
    ----------
    path : Path
        Where it was read from.
    sentences : list of TimitSentence
        Its utterances, without sa1 and sa2.
    splits : list of SpeakerSplit
        The training and test speakers of each fold.
    protocol : str
        The splits in words, for a study's note.
    """

    path: Path
    sentences: list[TimitSentence]
    splits: list[SpeakerSplit]
    protocol: str

    def utterances(
        self, names: Sequence[str], fold: Callable[[str], str | None] = str
    ) -> list[SegmentedFrames]:
        """Segment every sentence into a given set of phones.

        Parameters
        ----------
        names : sequence of str
            The phones to keep, in the order that numbers them.
        fold : callable, default=str
            Maps a TIMIT label to its class. By default labels stay as they are.

        Returns
        -------
        list of SegmentedFrames
            One for each sentence, with only the phones whose class is in `names`.
        """
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
        utterances = []
        for speaker, frames, phones in self.sentences:
            folded = ((first, end, fold(label)) for first, end, label in phones if end > first)
            spans = [PhoneSpan(first, end, numbers[n]) for first, end, n in folded if n in numbers]
            utterances.append(SegmentedFrames(frames[0], spans, speaker, list(frames[1:])))
        return utterances

    def windows(self) -> Windows:
        """Cut the thesis's windows.

        Returns
        -------
        Windows
            Every three frames inside a token of its eleven phones that has four frames or more.
        """
        windows = cut_windows(self.utterances(ELEVEN))
        return windows[windows.classes != CLASSES.index("SME")]

    def folds(self, windows: Windows, size: int) -> Iterator[tuple[Windows, Windows]]:
        """Split windows by speaker, for each fold in turn.

        Parameters
        ----------
        windows : Windows
            The windows of all speakers.
        size : int
            The greatest number of training examples in each fold.

        Returns
        -------
        iterator of (Windows, Windows)
            A seeded sample of the training windows, and all test windows.
        """
        for split in track(self.splits, "Training and testing", len(self.splits)):
            train, test = (windows[np.isin(windows.speakers, side)] for side in split)
            self.require(train.phones, test.phones)
            yield train[np.sort(np.random.default_rng(0).permutation(len(train))[:size])], test

    def require(self, train: Array, test: Array) -> None:
        """Check that a fold has enough phones to train and test on.

        Parameters
        ----------
        train : ndarray
            The phone of each training example.
        test : ndarray
            The phone of each test example.

        Raises
        ------
        FileError
            If training has fewer than two phones, or there is nothing to test.
        """
        if len(np.unique(train)) < 2 or not len(test):
            raise FileError(
                self.path,
                "has too few of the phones that this study needs for every group of speakers; "
                f"it looks for TIMIT's labels, such as {' '.join(ELEVEN)}",
            )


def read_timit(path: Path, warps: Sequence[float] = (1.0,)) -> Timit:
    """Read a corpus with TIMIT's labels, and split it by speaker.

    Parameters
    ----------
    path : Path
        The corpus.
    warps : sequence of float, default=(1.0,)
        The vocal-tract warp factors to compute MFCCs with. The first should be 1.

    Returns
    -------
    Timit
        With TIMIT's standard split if there are TRAIN and TEST folders, and otherwise four folds.
    """
    if path.is_file() and path.suffix.lower() == ".csv" and path.name != "manifest.csv":
        raise FileError(path, "this study needs a folder of recordings with phone times")
    corpus = read_corpus(path, need="phone_times")
    kept = [r for r in corpus.recordings if _parts(r)[-1].split(".")[0] not in _DIALECT_SENTENCES]
    sides = {side: [r for r in kept if side in _parts(r)[:-1]] for side in ("train", "test")}
    if standard := all(sides.values()):
        core = [r for r in sides["test"] if _parts(r)[-2] in _CORE_TEST]
        is_core = {_parts(r)[-2] for r in core} == _CORE_TEST
        sides["test"] = core if is_core else sides["test"]
        kept = sides["train"] + [r for r in sides["test"] if "train" not in _parts(r)[:-1]]
    sentences, numbers = _sentences(kept, warps, corpus.problems)
    if standard:
        train, test = (
            {numbers[u.speaker] for r in side for u in r.utterances if u.speaker in numbers}
            for side in sides.values()
        )
        splits = [SpeakerSplit(np.array(sorted(train - test)), np.array(sorted(test)))]
        which = "core test set" if is_core else "TEST"
        protocol = (
            f"trained on {len(train - test)} speakers of TRAIN, tested on {len(test)} of {which}"
        )
    else:
        require_speakers(len(numbers), path)
        everyone = np.arange(len(numbers))
        splits = [
            SpeakerSplit(np.setdiff1d(everyone, held_out), held_out)
            for held_out in np.array_split(everyone, FOLDS)
        ]
        protocol = f"{FOLDS} folds of {len(numbers)} speakers"
    return Timit(path, sentences, splits, f"{protocol}, without sa1 and sa2")


def require_speakers(count: int, path: Path) -> None:
    """Check that there is a speaker for each fold.

    Parameters
    ----------
    count : int
        The number of speakers.
    path : Path
        The data, to name in the error.

    Raises
    ------
    FileError
        If there are fewer than `FOLDS` speakers.
    """
    if count < FOLDS:
        raise FileError(path, f"has {count} speaker(s), but the folds need at least {FOLDS}")


def _parts(recording: Recording) -> tuple[str, ...]:
    return PurePosixPath(recording.name.lower()).parts


def _sentences(
    recordings: Sequence[Recording], warps: Sequence[float], unread: Sequence[Problem]
) -> tuple[list[TimitSentence], dict[str, int]]:
    computed: list[tuple[Utterance, Array]] = []
    problems = list(unread)
    features = parallel_map(_cepstra, recordings, warps, title="Computing features")
    for recording, own in zip(recordings, features, strict=True):
        if isinstance(own, Problem):
            problems.append(own)
        else:
            computed += zip(recording.utterances, own, strict=True)
    if not computed:
        raise PhonokernError(
            f"no recording can be used: {problems[0] if problems else 'all are sa1 or sa2'}"
        )
    for problem in problems:
        log.warning(f"left out: {problem}")
    moments = speaker_moments((one.speaker, Moments.of(cepstra[0])) for one, cepstra in computed)
    numbers = {speaker: number for number, speaker in enumerate(sorted(moments))}
    sentences = []
    for one, cepstra in computed:
        times = np.array([phone[:2] for phone in one.phones]) - one.start
        edges = SETTINGS.clock.frame_positions(times).round().astype(int).clip(0, cepstra.shape[1])
        phones = [
            (a, b, p.label.lower()) for (a, b), p in zip(edges.tolist(), one.phones, strict=True)
        ]
        sentences.append(
            TimitSentence(numbers[one.speaker], moments[one.speaker].normalise(cepstra), phones)
        )
    return sentences, numbers


def _cepstra(recording: Recording, warps: Sequence[float]) -> list[Array] | Problem:
    try:
        segments = (segment_of(recording, u) for u in recording.utterances)
        plain = [CepstralFrontEnd.of(SETTINGS).read(s, allow_silence=True).values for s in segments]
    except FileError as error:
        return error.problem
    matrices = np.stack([warp_matrix(SETTINGS, warp) for warp in warps])
    return [cepstra @ matrices for cepstra in plain]
