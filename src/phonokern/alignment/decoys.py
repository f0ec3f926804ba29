"""Whether a corpus's transcripts belong to its audio at all, judged against decoy transcripts.

Models that were trained on wrong transcripts fit those fairly well, so their scores cannot tell.
"""

from collections.abc import Sequence
from statistics import fmean, median

from phonokern.alignment.matching import match_score
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import Words, best_path, phone_count
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.training import TranscribedExample, estimate_stats

_MOST_TRIED = 40  # examples
_LEAST_LEAD = 0.3  # in match score; right transcripts lead by 1 to 5, and wrong ones by 0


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
    if median(scores) > fmean(start.match_calibration) or _lead(models, tried) > _LEAST_LEAD:
        return True
    if all(one.words == examples[0].words for one in examples):
        return False  # one transcript can be learned by heart
    stats = estimate_stats(labels, start.transform, examples[1::2], [], start)
    models = PhoneModels.fit(stats, labels, start.transform, start.prior)
    return _lead(models, examples[::2]) > _LEAST_LEAD


def _lead(models: PhoneModels, examples: Sequence[TranscribedExample]) -> float:
    """The decoy is the transcript of an example of about the same length, or its own backwards."""
    tried, leads = sorted(examples[:_MOST_TRIED], key=lambda one: phone_count(one.words)), []
    for place, (features, words) in enumerate(tried):
        other = tried[min(place ^ 1, len(tried) - 1)].words
        decoy = _backwards(words) if other == words else other
        own, rival = (match_score(best_path(models, features, w), models) for w in (words, decoy))
        if own is not None and rival is not None:
            leads.append(own - rival)
    return fmean(leads or [0])


def _backwards(words: Words) -> Words:
    return [[(phones[::-1], weight) for phones, weight in word] for word in reversed(words)]
