"""CPU time of MFCCs on one core, beside kaldi-native-fbank: python benchmarks/mfcc.py"""

import kaldi_native_fbank as knf
import numpy as np
from common import row, table, time_call

from phonokern.core.parallel import workers
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import MfccSettings, mfcc

RATE = 16000


def kaldi(samples):
    options = knf.MfccOptions()
    options.frame_opts.dither = 0
    options.use_energy = False
    computer = knf.OnlineMfcc(options)
    computer.accept_waveform(RATE, samples)
    return np.array([computer.get_frame(i) for i in range(computer.num_frames_ready)])


def main():
    table("Audio, s", "phonokern, ms", "kaldi-native-fbank, ms", "Ratio", "Largest difference")
    for seconds in (3, 30, 300):
        samples = np.random.default_rng(0).normal(0, 0.1, seconds * RATE).astype(np.float32)
        ours, found = time_call(mfcc, Audio(samples, RATE), MfccSettings(), repeats=7)
        # The peer is fastest on a list, and making the list is not counted against it.
        theirs, expected = time_call(kaldi, (samples * 32768).tolist(), repeats=7)
        times = f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.1f}"
        row(seconds, *times, f"{np.abs(found - expected).max():.0e}")


if __name__ == "__main__":
    with workers(jobs=1):
        main()
