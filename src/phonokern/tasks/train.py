"""`train`: from recordings, transcripts and a dictionary to a model."""

import tempfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from phonokern.alignment.corrected_words import with_corrected_words
from phonokern.asr.base import acoustic_name
from phonokern.asr.training import Recipe, default_front_end
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import PhonokernError, Problem, none_usable
from phonokern.core.parallel import require_shared, workers
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.checks import drop_narrowband
from phonokern.corpus.drafts import without_unedited_results
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.records import Corpus
from phonokern.corpus.segments import audio_digest
from phonokern.corpus.walk import composed_name
from phonokern.corpus.words import is_noise
from phonokern.formats.checkpoints import Workspace
from phonokern.formats.model_file import check_model_output
from phonokern.formats.records import Lexicon
from phonokern.frontend.encoder.front_end import chosen_encoder
from phonokern.lexicon.coverage import drop_short_utterances, unknown_words
from phonokern.lexicon.dictionary import RuleSource, prepare_dictionary, wrap_folded
from phonokern.lexicon.learning import prepare_for_training
from phonokern.lexicon.tokens import Tokeniser
from phonokern.lexicon.warnings import warn_of_spelling
from phonokern.search.hmm import STATE_COUNT_RANGE, Topology
from phonokern.search.vocabulary import tokens
from phonokern.sme.settings import SmeSettings
from phonokern.tasks.lm import read_sentences
from phonokern.tasks.model import KIND, PARTS, SpeechModel, as_model, is_built_in, starter_model
from phonokern.tasks.train_parts import PartTrainer

_WIDEST_RATE, _NARROWEST_RATE = 16000, 4000


@dataclass(frozen=True)
class Training:
    """The result of `train`.

    Attributes
    ----------
    model : SpeechModel
        The trained model.
    problems : tuple of Problem
        What was left out, and why.
    """

    model: SpeechModel
    problems: tuple[Problem, ...]


@takes_encoding
def train(
    corpus: CorpusSource,
    model: StrPath | None = None,
    *,
    lexicon: StrPath | Lexicon | None = None,
    g2p: RuleSource | None = None,
    only: str | Collection[str] | None = None,
    start_from: StrPath | SpeechModel | None = None,
    encoder: StrPath | None = None,
    text: StrPath | Corpus | Sequence[StrPath] | None = None,
    acoustic: str | None = None,
    sme: Mapping[str, Any] | None = None,
    rate: int | None = None,
    topology: Topology = Topology(),  # noqa: B008
    tier: TierOption = None,
    encoding: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Training:
    """Train an aligner, a recogniser and a segment classifier. An interrupted call resumes.

    Parameters
    ----------
    corpus : path, Corpus, list or dict
        Recordings with transcripts, phone times or both, in any form that `read_corpus` takes.
    model : str or path, optional
        Where to save the model.
    lexicon : str, path or Lexicon, optional
        The pronunciation dictionary. By default the corpus's own, or else letters serve as phones.
    g2p : path or mapping, optional
        Spelling-to-sound rules for the words that no dictionary lists; see docs/words.md.
    only : str or collection of str, optional
        The parts to train, of "aligner", "recognizer" and "classifier"; a string parts them with
        commas. By default all three, or with `start_from` the aligner alone.
    start_from : str, path or SpeechModel, optional
        A model to build on. Its aligner and dictionary learn what is new in the corpus. Any other
        part is trained afresh if `only` names it, and is otherwise kept.
    encoder : str or path, optional
        The pretrained encoder: a name such as "whisper-small", a folder, or "none" for cepstra
        alone. By default whisper-base, or none if that cannot be downloaded; with `start_from`,
        that model's.
    text : path, Corpus or sequence of paths, optional
        More text in the language, with a sentence on each line, for the language model.
    acoustic : {"kernel", "network", "pairwise", "sme", "gmm"}, optional
        The recogniser's acoustic model. By default the kernel machine, or without an encoder the
        residual network.
    sme : mapping, optional
        The settings of the "sme" model.
    rate : int, optional
        The sample rate that audio is brought to. By default 16 kHz, or the corpus's lowest.
    topology : Topology, optional
        The shape of each phone's HMM in the recogniser.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.
    scheduler : str, optional
        The address of a Dask scheduler whose workers do the work.

    Returns
    -------
    Training
        The model, and what was left out.
    """
    names = _part_names(only, default=PARTS if start_from is None else ["aligner"])
    _check_recognizer_settings(acoustic, sme, topology)
    if "recognizer" not in names and (
        text or acoustic not in (None, "kernel") or topology != Topology()
    ):
        raise PhonokernError(
            "the acoustic model, its HMM and --text are the recognizer's; name that part with "
            "--only, or leave those settings out"
        )
    if start_from is not None and rate is not None:
        raise PhonokernError("--from keeps that model's sample rate; leave --rate out")
    if rate is not None:
        default_front_end(rate)  # refuses a rate that is out of range
    earlier = None if start_from is None or is_built_in(start_from) else as_model(start_from)
    if earlier and encoder is not None and names == {"aligner"} and "aligner" in earlier.parts:
        log.warning(
            "--from keeps the aligner's own front end; --encoder is for the parts that --only "
            "trains afresh"
        )
    if model is not None:
        check_model_output(model, KIND)
    with workers(jobs, scheduler), ExitStack() as stack:
        corpus, front_end = (
            without_unedited_results(read_corpus(corpus, tier=tier)),
            earlier.encoder if earlier and encoder is None else chosen_encoder(encoder),
        )
        if start_from is not None and earlier is None:
            earlier = starter_model(str(start_from), front_end)
        corpus, words = _usable(corpus, lexicon, g2p, earlier)
        problems = list(corpus.problems)
        recipe = Recipe(
            acoustic_name(acoustic or "kernel", front_end is not None),
            dict(sme or {}),
            topology,
            _extra_sentences(text, words, problems),
            # No word has phones only where all the speech is timed: those phones are then learned.
            is_open=bool(words) and wrap_folded(words).spells,
        )
        require_shared(*(one.path for one in corpus.recordings if not one.audio))
        rate = earlier.rate if earlier and not earlier.is_starter else rate or _common_rate(corpus)
        front_end = front_end and replace(front_end, rate=min(rate, front_end.rate))
        place = model or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "model"
        settings = rate, recipe, front_end, earlier and earlier.digest()
        inputs = version("phonokern"), _identity(corpus), words, settings
        workspace = Workspace(Path(place), inputs)
        trainer = PartTrainer(corpus, words, rate, recipe, workspace, earlier, front_end)
        with workspace.in_use():
            trained = trainer.train(names)
        if model is not None:
            trained.save(model)
        workspace.clear()
    return Training(trained, tuple(dict.fromkeys([*problems, *trainer.problems])))


def _part_names(only: str | Collection[str] | None, default: Collection[str]) -> set[str]:
    given = default if only is None else only.split(",") if isinstance(only, str) else only
    names = {name.strip().lower().replace("recogniser", "recognizer") for name in given}
    if not names or not names <= set(PARTS):
        raise PhonokernError(f"--only takes one or more of {', '.join(PARTS)}, not {only!r}")
    return names


def _check_recognizer_settings(
    acoustic: str | None, sme: Mapping[str, Any] | None, topology: Topology
) -> None:
    acoustic_name(acoustic or "kernel", has_encoder=True)
    if sme and acoustic != "sme":
        raise PhonokernError("SME settings need --acoustic sme")
    SmeSettings.parse(sme or {})
    if not STATE_COUNT_RANGE[0] <= topology.states_per_phone <= STATE_COUNT_RANGE[1]:
        raise PhonokernError(f"a phone has from 3 to 5 states, not {topology.states_per_phone}")


def _extra_sentences(
    text: StrPath | Corpus | Sequence[StrPath] | None, lexicon: Lexicon, problems: list[Problem]
) -> list[list[str]]:
    sources = [text] if isinstance(text, str | PathLike | Corpus) else text or ()
    tokeniser, unknown = Tokeniser(lexicon), Counter[str]()

    def words(line: str) -> list[str]:
        found = tokeniser.words(line)
        unknown.update(one.spelling for one in found if not (one.keys or is_noise(one.spelling)))
        return [word for word in tokens(found) if not is_noise(word)]

    sentences = [sentence for one in sources for sentence in read_sentences(one, words, problems)]
    if unknown and not wrap_folded(lexicon).spells:
        log.warning(
            f"{len(unknown):,} word(s) of --text are not in the dictionary and cannot be "
            f"recognised, such as {', '.join(word for word, _ in unknown.most_common(5))}"
        )
    return sentences


def _usable(
    corpus: Corpus,
    lexicon: StrPath | Lexicon | None,
    g2p: RuleSource | None,
    earlier: SpeechModel | None,
) -> tuple[Corpus, Lexicon]:
    """What training can use of the corpus, and the dictionary with all that is known."""
    words = prepare_dictionary((corpus.lexicon or {}) if lexicon is None else lexicon, g2p)
    if earlier:
        corpus, words = (
            drop_narrowband(corpus, earlier.lowest_rate),
            wrap_folded(earlier.lexicon) | words,
        )
    corpus = with_corrected_words(corpus, words)
    warn_of_spelling(corpus, words, lexicon)
    corpus = drop_short_utterances(corpus, words)
    if not corpus.recordings:
        raise none_usable(corpus.problems)
    corpus, words = prepare_for_training(corpus, words)
    _tell_unknown_words(corpus, words)
    return corpus, words


def _common_rate(corpus: Corpus) -> int:
    narrowest = min(corpus.recordings, key=lambda recording: recording.rate)
    if narrowest.rate < _WIDEST_RATE:
        log.info(f"Training at {narrowest.rate} Hz, the sample rate of {narrowest.path}")
    return min(max(narrowest.rate, _NARROWEST_RATE), _WIDEST_RATE)


def _identity(corpus: Corpus) -> list[object]:
    """Changes whenever a recording or a label does."""
    return [
        (composed_name(str(one.path.absolute())), audio_digest(one), one.utterances)
        for one in corpus.recordings
    ]


def _tell_unknown_words(corpus: Corpus, lexicon: Lexicon) -> None:
    if missing := unknown_words(corpus, lexicon):
        examples = ", ".join(word.name for word in missing[:5])
        log.warning(
            f"{len(missing):,} word(s) are not in the dictionary, such as {examples}; "
            "`phonokern check` lists them all"
        )
