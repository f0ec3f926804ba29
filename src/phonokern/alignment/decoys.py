"""Whether transcripts belong to their audio, judged against decoy transcripts.

A score alone cannot tell where the models fit wrong transcripts fairly well: those that were
trained on them do, and so do the starter's without the encoder.
"""

from collections.abc import Sequence
from statistics import fmean, median

from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.matching import LEAST_LEAD, match_score
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import PhonePath, Words, backwards, best_path, phone_count
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.training import TranscribedExample, estimate_stats

_MOST_TRIED = 40  # examples


def match_probability(
    aligner: Aligner, models: PhoneModels, features: AlignerFeatures, words: Words, path: PhonePath
) -> float:
    """The confidence that a transcript belongs to its audio.

    Parameters
    ----------
    aligner : Aligner
        If it is the starter without the encoder, a middling score must also beat that of the same
        phones backwards.
    models : PhoneModels
        Its models.
    features : AlignerFeatures
        The audio.
    words : Words
        The transcript.
    path : PhonePath
        Their alignment.

    Returns
    -------
    float
        From 0 to 1. It is 1 if the transcript has no known phones.
    """
    if (score := match_score(path, models)) is None:
        return 1.0
    calibration, embedding = aligner.match_calibration, aligner.embedding
    needs_decoy = embedding and not embedding.encoder and not aligner.stats.occupancy.any()
    if needs_decoy and score < calibration.median:
        decoy = match_score(best_path(models, features, backwards(words)), models)
        # The allowance and the lead were chosen on LibriSpeech, Mboshi and Griko.
        allowance = phone_count(words) ** -0.5  # a short transcript's lead varies more
        if decoy is not None and (surplus := score - decoy + allowance - LEAST_LEAD) < 0:
            score = min(score, calibration.threshold + surplus)
    return calibration.probability(score)


def beats_decoys(start: Aligner, labels: list[str], examples: Sequence[TranscribedExample]) -> bool:
    """Test the transcripts with models that have not learned from them.

    Parameters
    ----------
    start : Aligner
        It judges first. Its verdict fails for labels that say nothing of their sounds, so then it
        is adapted to half of the examples, and judges the others.
    labels : list of str
        The phones.
    examples : sequence of TranscribedExample
        In random order.

    Returns
    -------
    bool
        Whether they fit their audio well, or clearly better than decoys do.
    """
    models, tried = start.refiner(labels).models, examples[:_MOST_TRIED]
    scores = [match_score(best_path(models, *one), models) or 0 for one in tried]
    if median(scores) > fmean(start.match_calibration) or _lead(models, tried) > LEAST_LEAD:
        return True
    if all(one.words == examples[0].words for one in examples):
        return False  # one transcript can be learned by heart
    stats = estimate_stats(labels, start.transform, examples[1::2], [], start)
    models = PhoneModels.fit(stats, labels, start.transform, start.prior)
    return _lead(models, examples[::2]) > LEAST_LEAD


def _lead(models: PhoneModels, examples: Sequence[TranscribedExample]) -> float:
    """The decoy is the transcript of an example of about the same length, or its own backwards."""
    tried, leads = sorted(examples[:_MOST_TRIED], key=lambda one: phone_count(one.words)), []
    for place, (features, words) in enumerate(tried):
        other = tried[min(place ^ 1, len(tried) - 1)].words
        decoy = backwards(words) if other == words else other
        own, rival = (match_score(best_path(models, features, w), models) for w in (words, decoy))
        if own is not None and rival is not None:
            leads.append(own - rival)
    return fmean(leads or [0])
