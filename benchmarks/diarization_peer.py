"""Resemblyzer's embeddings with spectral clustering, the usual way to diarise on a CPU."""

import numpy as np
import webrtcvad
from resemblyzer import VoiceEncoder
from resemblyzer.audio import normalize_volume
from scipy.ndimage import binary_closing, binary_dilation, uniform_filter1d
from sessions import RATE
from spectralcluster import RefinementOptions, SpectralClusterer, ThresholdType, configs

FRAME = 480  # samples for each decision of WebRTC's detector, as in Resemblyzer
WINDOWS_PER_SECOND = 4  # Resemblyzer's own diarisation demo takes 16, and is four times slower
# These gave the least error on the development sessions.
AGGRESSIVENESS, PERCENTILE = 3, 0.9


def speech_frames(samples, aggressiveness=AGGRESSIVENESS):
    pcm = (samples[: len(samples) // FRAME * FRAME].clip(-1, 1) * 32767).astype("<i2")
    detector = webrtcvad.Vad(aggressiveness)
    flags = [detector.is_speech(frame.tobytes(), RATE) for frame in pcm.reshape(-1, FRAME)]
    return binary_dilation(uniform_filter1d(np.array(flags, float), 8) > 0.5, np.ones(7))


def embedded(encoder: VoiceEncoder, samples, speech):
    """The embeddings of windows over the speech alone, and the frame at the middle of each."""
    frames = np.flatnonzero(speech)
    kept = samples[: len(speech) * FRAME].reshape(-1, FRAME)[frames].ravel()
    _, windows, spans = encoder.embed_utterance(kept, return_partials=True, rate=WINDOWS_PER_SECOND)
    return windows, frames.take([(s.start + s.stop) // 2 // FRAME for s in spans], mode="clip")


def clustered(windows, middles, speech, percentile=PERCENTILE):
    refinement = RefinementOptions(
        gaussian_blur_sigma=1,
        p_percentile=percentile,
        thresholding_type=ThresholdType.Percentile,
        refinement_sequence=configs.ICASSP2018_REFINEMENT_SEQUENCE,
    )
    clusterer = SpectralClusterer(1, 10, refinement, custom_dist="cosine", max_spectral_size=1500)
    labels = clusterer.predict(windows)
    nearest = np.searchsorted((middles[1:] + middles[:-1]) / 2, np.arange(len(speech)))
    owners = np.where(speech, labels[nearest], -1)
    turns = []
    for label in np.unique(labels):
        own = (owners == label) | binary_closing(owners == label, np.ones(17)) & ~speech
        edges = np.flatnonzero(np.diff(own, prepend=False, append=False)).reshape(-1, 2)
        turns += [(start, end, str(label)) for start, end in edges * FRAME / RATE]
    return turns


def diarize(encoder: VoiceEncoder, samples):
    """The (start, end, speaker) of each turn."""
    samples = normalize_volume(samples, -30, increase_only=True)
    speech = speech_frames(samples)
    return clustered(*embedded(encoder, samples, speech), speech)
