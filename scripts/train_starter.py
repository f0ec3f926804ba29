"""Train the starter that ships with the package.

    python scripts/train_starter.py LIBRISPEECH_TRAIN [--work FOLDER]

It needs espeak-ng's library, the encoder and 3 GB of memory, and takes about four minutes of CPU.
The speech is LibriSpeech's (Panayotov, Chen, Povey and Khudanpur 2015, CC BY 4.0) and espeak-ng's.

1. An aligner from a flat start, adapted to each speaker, times the phones of LibriSpeech, and
   its boundaries are moved to acoustic landmarks.
2. espeak-ng speaks made-up words and numbers in many languages, and reports its own times.
3. Every clip gets a random voice length, room, noise and band.
4. The embedding, the phones and the boundary model are fitted, with and without the encoder.
5. Speakers who were held out give the usual score of a right transcript.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
from augmentation import ESPEAK, LIBRISPEECH, Clip, augmented, excerpt, no_speech
from espeak_speech import Espeak
from landmarks import at_landmarks
from starter_fitting import FRONT_END, Heard, fit_starters

from phonokern.alignment import starter
from phonokern.alignment.aligning import align_utterance
from phonokern.alignment.features import AlignerTransform
from phonokern.alignment.matching import MatchCalibration, match_score
from phonokern.alignment.paths import best_path
from phonokern.alignment.phone_stats import SufficientStats
from phonokern.alignment.settings import AlignerSettings
from phonokern.alignment.training import TranscribedExample, estimate_stats, fit_aligner
from phonokern.core.parallel import parallel_map, workers
from phonokern.core.stored import nested
from phonokern.corpus.read import read_corpus
from phonokern.corpus.segments import segment_of
from phonokern.formats.model_file import write_model
from phonokern.formats.records import Audio
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.lexicon.english import english_lexicon
from phonokern.lexicon.ipa import as_ipa
from phonokern.search.hmm import FILLER
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary

LAYERS = (3,)  # the later ones cost time, and placed no boundary better
HELD_OUT_SPEAKERS = 2
SYNTHETIC, EXCERPTS, WITHOUT_SPEECH = 800, 900, 70  # clips
FLAT_START_CLIPS, ADAPTATION_CLIPS, SHARE_KEPT = 100, 25, 0.05
# A transcript that scores less is a mismatch. Right ones in other languages score far below English
# ones, so these were chosen on field speech; docs/measurements.md says which.
THRESHOLDS = {"encoder": {"english": 0.2, "any": 0.4}, "cepstra": {"english": 0.7, "any": 0.4}}


def read_librispeech(folder):
    """Each speaker's (samples, cepstra, words), where CMUdict has every word; and the phones."""
    vocabulary, numbers = Vocabulary(RESERVED_PHONES, english_lexicon()), {}
    speakers = defaultdict(list)
    for recording in read_corpus(folder).recordings:
        (one,) = recording.utterances
        words = vocabulary.tokeniser.words(one.text)
        if all(word.keys for word in words):
            audio, said = segment_of(recording, one).read(), map(vocabulary.pronunciations, words)
            heard = audio.samples.astype(np.float16), FRONT_END.compute(audio)
            speakers[one.speaker].append((*heard, list(said)))
    # Stressed and unstressed vowels become one, except where their IPA differs.
    names = [*RESERVED_PHONES, *as_ipa(vocabulary.phones[FILLER + 1 :])]
    new = [numbers.setdefault(name.replace("g", "ɡ"), len(numbers)) for name in names]
    for _, _, words in (one for own in speakers.values() for one in own):
        words[:] = [[(tuple(new[p] for p in way), odds) for way, odds in word] for word in words]
    return speakers, list(numbers)


def librispeech_clips(folder):
    """LibriSpeech with the times of its phones."""
    speakers, labels = read_librispeech(folder)
    everyone = [one for own in speakers.values() for one in own]
    sample = [everyone[n] for n in np.random.default_rng(0).permutation(len(everyone))]
    sample = sample[:FLAT_START_CLIPS]
    transform = AlignerTransform.fit(FRONT_END, AlignerSettings(), (one[1] for one in sample))

    def examples(rows):
        return [TranscribedExample(transform.apply(audio), words) for _, audio, words in rows]

    general = fit_aligner(labels, transform, examples(sample), [])
    weak = SufficientStats(*(SHARE_KEPT * sums for sums in vars(general.stats).values()))
    general, clips = replace(general, stats=weak), []
    for speaker, own in speakers.items():
        stats = estimate_stats(labels, transform, examples(own[:ADAPTATION_CLIPS]), [], general)
        refiner = replace(general, stats=stats).refiner(labels)
        for samples, cepstra, words in own:
            (piece,) = align_utterance(general, refiner, cepstra, words)
            if FILLER not in piece.phones and not piece.is_mismatch:
                inner = cepstra.clock.boundary_seconds(piece.positions[1:-1])
                edges = np.array([0, *inner, len(samples) / starter.RATE])
                phones = [labels[phone] if phone else "" for phone in piece.phones]
                clips.append(at_landmarks(Clip(LIBRISPEECH, speaker, samples, phones, edges)))
    return clips


def heard_clips(folder, encoder):
    """All the training speech, in random order and under random conditions."""
    rng, espeak, real = np.random.default_rng(0), Espeak(), librispeech_clips(folder)
    clips = [
        *real,
        *(Clip(ESPEAK, "", *espeak.random_utterance(rng)) for _ in range(SYNTHETIC)),
        *(excerpt(real[n], rng) for n in rng.integers(len(real), size=EXCERPTS)),
        *(no_speech(rng) for _ in range(WITHOUT_SPEECH)),
    ]
    order = rng.permutation(len(clips))
    return list(parallel_map(_heard, order, clips, real, encoder, title="Encoding"))


def _heard(number, clips, others, encoder):
    clip = augmented(clips[number], others, np.random.default_rng(number))
    audio = Audio(clip.samples, starter.RATE)
    states = encoder.compute(audio).values.astype(np.float16)
    return Heard(clip._replace(samples=None), FRONT_END.compute(audio), states)


def calibrated(aligner, held_out, threshold):
    """With the usual match score of speakers that it has not heard."""
    vocabulary = Vocabulary(aligner.labels, {})
    said = [[[((vocabulary.number(p),), 1.0)] for p in one.clip.phones if p] for one in held_out]
    models, right, wrong = aligner.refiner(vocabulary.phones).models, [], []
    for one, own, others in zip(held_out, said, said[1:] + said[:1], strict=True):
        features = aligner.transform.apply(one.features(aligner.embedding))
        for scores, words in (right, own), (wrong, (others * len(own))[: len(own)]):
            scores.append(match_score(best_path(models, features, words), models))
    calibration = MatchCalibration(float(np.median(right)), threshold)
    flagged = [np.mean(np.array(scores) < threshold) for scores in (right, wrong)]
    print("{} flags {:.0%} of right and {:.0%} of wrong transcripts".format(calibration, *flagged))
    return replace(aligner, match_calibration=calibration)


def stored(aligners):
    """The arrays of the two aligners, with those that are the same in both stored once."""
    arrays = {name: aligner.to_arrays() for name, aligner in aligners.items()}
    first, second = arrays.values()
    shared = {key: array for key, array in first.items() if np.array_equal(array, second[key])}
    own = {name: {k: a for k, a in one.items() if k not in shared} for name, one in arrays.items()}
    return nested(shared=shared, **own)


def main():
    parser = argparse.ArgumentParser(description="Train the starter.")
    parser.add_argument("librispeech", type=Path, help="the folder of the training speakers")
    parser.add_argument("--work", type=Path, help="keep the encoded speech here for a later run")
    parser.add_argument("--out", type=Path, default=starter.PATH, help="the model file to write")
    options, encoder, arrays = parser.parse_args(), EncoderFrontEnd.named(layers=LAYERS), {}
    with workers():
        hear = joblib.Memory(options.work, mmap_mode=None, verbose=0).cache(heard_clips)
        heard = hear(options.librispeech, encoder)
        others = sorted({one.clip.speaker for one in heard} - {""})[:HELD_OUT_SPEAKERS]
        held_out = [one for one in heard if one.clip.speaker in others and one.is_sentence]
        training = [one for one in heard if one.clip.speaker not in others]
        for hearing, front_end in {"encoder": encoder, "cepstra": None}.items():
            aligners = fit_starters(training, front_end)
            for name, aligner in aligners.items():
                aligners[name] = calibrated(aligner, held_out, THRESHOLDS[hearing][name])
            arrays[hearing] = stored(aligners)
    write_model(options.out, starter.KIND, {}, nested(**arrays))


if __name__ == "__main__":
    main()
