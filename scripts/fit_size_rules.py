"""Fits the recogniser's size rules again, on a corpus with transcripts.

    python scripts/fit_size_rules.py CORPUS [--lexicon FILE] [--lm FILE] [--minutes M M...]
                                     [--rules NAME...] [--factor F] [--held-out SHARE]

Some speakers are held out. For each amount of the others' speech, a model is trained with the
present rules, and again with each rule in turn multiplied and divided by the factor. The value
with the lowest held-out word error wins, and a power law is fitted to the winners of each rule.
That is len(minutes) * (1 + 2 * len(rules)) trainings. Give it a training split, never a test set.

The script prints its fits and changes nothing. The rules are the `RULES` records of the modules in
`TRAINERS`. A fit ignores their floors and ceilings, so choose amounts of speech between those.
"""

import argparse
import random
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from rapidfuzz.distance import Levenshtein

import phonokern
from phonokern.asr.gmm import monophones, triphones
from phonokern.asr.gmm.size_rules import MILLION
from phonokern.asr.network import sizes
from phonokern.lexicon.tokens import Tokeniser
from phonokern.search.vocabulary import tokens

TRAINERS = {"monophones": monophones, "triphones": triphones, "network": sizes}
NAMES = [f"{name}.{rule}" for name, module in TRAINERS.items() for rule in module.RULES._fields]


class ScaledRule:
    """A rule times a factor. It notes the frames that it was asked about, and its answers."""

    def __init__(self, rule, factor):
        self.rule, self.factor, self.answers = rule, factor, {}

    def __call__(self, frames):
        self.answers[frames] = self.factor * self.rule(frames)
        return self.answers[frames]


def split_by_speaker(corpus, share):
    """The training recordings in a fixed random order, and a corpus of the held-out speakers."""
    speakers = sorted({one.speaker for r in corpus.recordings for one in r.utterances})
    random.Random(0).shuffle(speakers)
    held = set(speakers[: max(1, round(share * len(speakers)))])
    rest = [r for r in corpus.recordings if not any(u.speaker in held for u in r.utterances)]
    test = [r for r in corpus.recordings if all(u.speaker in held for u in r.utterances)]
    if not rest or not test:
        raise SystemExit("the corpus needs two or more speakers with recordings of their own")
    random.Random(0).shuffle(rest)
    return rest, replace(corpus, recordings=tuple(test))


def first_minutes(recordings, minutes):
    """The first recordings that together hold that much speech."""
    seconds = np.cumsum([sum(u.end - u.start for u in r.utterances) for r in recordings])
    if seconds[-1] < 60 * minutes:
        raise SystemExit(f"there are {seconds[-1] / 60:.1f} minutes to train on, not {minutes}")
    return tuple(recordings[: np.searchsorted(seconds, 60 * minutes) + 1])


def word_error(training, held_out, options):
    """The held-out word error, in percent, of a model trained under the rules in force."""
    model = phonokern.train(
        training, lexicon=options.lexicon, only="recognizer", encoder="none"
    ).model
    results = phonokern.recognize(model, held_out, lm=options.lm).annotations
    tokeniser, errors, count = Tokeniser(model.lexicon), 0, 0
    for recording in held_out.recordings:
        reference = tokens(tokeniser.words(" ".join(u.text or "" for u in recording.utterances)))
        tiers = [tier for tier in results[recording.name].tiers if tier.name.endswith("words")]
        words = sorted((word for tier in tiers for word in tier.intervals), key=lambda w: w.start)
        errors += Levenshtein.distance(reference, [word.label for word in words if word.label])
        count += len(reference)
    return 100 * errors / count


def trial(name, factor, training, held_out, options):
    """The word error with one rule scaled, the most frames that it saw, and its value there."""
    trainer, field = name.split(".")
    module = TRAINERS[trainer]
    rule = ScaledRule(getattr(module.RULES, field), factor)
    with patch.object(module, "RULES", module.RULES._replace(**{field: rule})):
        error = word_error(training, held_out, options)
    return error, *max(rule.answers.items())


def power_law(points):
    """The least-squares line through (frames, value) points on logarithmic axes, as text."""
    frames, values = np.array(points).T
    if len(set(frames)) < 2:
        return "no fit: the rule saw one amount of speech only"
    exponent, intercept = np.polyfit(np.log(frames / MILLION), np.log(values), 1)
    return f"PowerLaw({np.exp(intercept):.3g}, {exponent:.2f}, MILLION)"


def main():
    parser = argparse.ArgumentParser(description="Fit the recogniser's size rules again.")
    parser.add_argument("corpus")
    parser.add_argument("--lexicon")
    parser.add_argument("--lm", help="by default, that of each subset's transcripts")
    parser.add_argument("--minutes", type=float, nargs="+", default=[10, 40, 160])
    parser.add_argument("--rules", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--factor", type=float, default=1.5)
    parser.add_argument("--held-out", type=float, default=0.2, help="a share of the speakers")
    options = parser.parse_args()
    corpus = phonokern.read_corpus(options.corpus, need="text")
    recordings, held_out = split_by_speaker(corpus, options.held_out)
    subsets = [replace(corpus, recordings=first_minutes(recordings, m)) for m in options.minutes]

    winners = {name: [] for name in options.rules}
    print("Word error, %, with the rule divided, as it is, and multiplied")
    for minutes, training in zip(options.minutes, subsets, strict=True):
        present = word_error(training, held_out, options)
        for name in options.rules:
            lower, frames, small = trial(name, 1 / options.factor, training, held_out, options)
            higher, _, large = trial(name, options.factor, training, held_out, options)
            # The present value comes first, so that it wins a tie.
            tried = [(present, small * options.factor), (lower, small), (higher, large)]
            best = min(tried, key=lambda pair: pair[0])[1]
            winners[name].append((frames, best))
            errors = f"{lower:.1f}  {present:.1f}  {higher:.1f}"
            print(f"{minutes:g} min  {name}  {errors}  best value {best:.3g}", flush=True)
    for name, points in winners.items():
        print(f"{name}: {power_law(points)}")


if __name__ == "__main__":
    main()
