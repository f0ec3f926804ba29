"""Trains a recogniser, one resumable stage after another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from phonokern.asr.acoustic_training import fit_scorer
from phonokern.asr.base import TrainingSet
from phonokern.asr.chunking import stored_chunks
from phonokern.asr.gmm.monophones import train_monophones
from phonokern.asr.gmm.system import GaussianSystem
from phonokern.asr.gmm.triphones import train_triphones
from phonokern.asr.recognizer import Recognizer
from phonokern.asr.scorer import Scorer
from phonokern.asr.store import UNALIGNED, alignments, phone_ngrams
from phonokern.asr.training_data import TrainingData
from phonokern.core.errors import Problem, none_usable
from phonokern.core.stored import Arrays, nested, part
from phonokern.corpus.records import Corpus
from phonokern.formats.checkpoints import Workspace
from phonokern.formats.records import Lexicon
from phonokern.frontend.cepstral import DITHER, CepstralFrontEnd
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.vad import EnergyVad
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.hmm import Hmm, Topology
from phonokern.stats.gmm import Gmm

BASELINE_HOURS = 5
_TOO_MANY_PHONES = (
    "the transcript has more phones than the audio has time for; check that it is its own"
)


class Recipe(NamedTuple):
    """The user's choices for a recogniser.

    Attributes
    ----------
    acoustic : str
        The name of the acoustic model.
    options : dict
        That model's own settings.
    topology : Topology
        The shape of each phone's HMM in the GMM system.
    text : sequence of sequence of str
        Further sentences in the language, as folded words.
    is_open : bool
        Whether a kernel machine spells its words rather than looks them up.
    """

    acoustic: str
    options: dict[str, Any]
    topology: Topology
    text: Sequence[Sequence[str]] = ()
    is_open: bool = False


def default_front_end(rate: int) -> CepstralFrontEnd:
    """The front end of a new recogniser for audio at `rate` Hz."""
    settings = MfccSettings(rate=rate, filters=32 if rate > 11025 else 24, coefficients=20)
    # Speech lies at most 45 below the loud level, however deep the silence is.
    return CepstralFrontEnd.of(settings, vad=EnergyVad(0.3, max_range=45 / 0.7), dither=DITHER)


def train_recognizer(
    corpus: Corpus, lexicon: Lexicon, rate: int, recipe: Recipe, workspace: Workspace
) -> tuple[Recognizer, list[Problem]]:
    """Train the GMM-HMM system, the acoustic model on its alignments, and the language models.

    Parameters
    ----------
    corpus : Corpus
        Short utterances, each with a transcript or phone times.
    lexicon : Lexicon
        The folded dictionary.
    rate : int
        The sample rate that audio is brought to, in Hz.
    recipe : Recipe
        The user's choices. For a kernel machine, which `KernelTrainer` adds, this trains Gaussians.
    workspace : Workspace
        Holds the features, and the stages that an interrupted run has finished.

    Returns
    -------
    recognizer : Recognizer
    problems : list of Problem
        The utterances that could not be read or aligned.
    """
    front_end, (acoustic, options, topology, text, _) = default_front_end(rate), recipe
    data = TrainingData.of(corpus, lexicon, front_end.clock)
    if acoustic == "kernel":  # the Gaussians stay beside it as the baseline
        acoustic, data = "gmm", data.within(BASELINE_HOURS, "the Gaussians beside the kernel")
    chunks, problems = stored_chunks(data, front_end, workspace, "features")
    if not chunks:
        raise none_usable([*corpus.problems, *problems])

    def monophones() -> Arrays:
        hmm, gmm = train_monophones(chunks, len(data.phones), topology)
        return nested(hmm=hmm.to_arrays(), gmm=gmm.to_arrays())

    def triphones() -> Arrays:
        arrays = workspace.stage("monophones", monophones)
        hmm = Hmm.from_arrays(part(arrays, "hmm"))
        gmm = Gmm.from_arrays(part(arrays, "gmm"), hmm.state_count, arrays["gmm.means"].shape[1])
        system, transforms = train_triphones(chunks, hmm, gmm)
        return {**system.to_arrays(), "transforms": transforms}

    arrays = workspace.stage("triphones", triphones)
    system = GaussianSystem.from_arrays(arrays, front_end.width)
    aligned = TrainingSet(chunks, system, arrays["transforms"], system.hmm, front_end, options)
    scorer = workspace.stage("acoustic", lambda: fit_scorer(aligned, data, acoustic).to_arrays())
    recognizer = Recognizer(
        front_end,
        data.phones,
        estimate_ngrams([*data.sentences, *text], 3, lexicon),
        phone_ngrams(chunks, data.phones),
        system,
        acoustic,
        Scorer.from_arrays(scorer, acoustic, system),
    )
    unaligned = (one for one, contexts in alignments(chunks) if contexts[0, 0] == UNALIGNED)
    return recognizer, problems + [Problem(one.segment.path, _TOO_MANY_PHONES) for one in unaligned]
