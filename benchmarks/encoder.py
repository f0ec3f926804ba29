"""The encoder beside transformers on torch, on the same layers and audio.

    python benchmarks/encoder.py [NAME ...]

Both go from samples in memory to states, log-mel included, on two cores. transformers always pads
to 30 s; here it is also run on just the frames that we encode, with its position table cut short.
Each time of torch is the better of one utterance on each core and both cores on each utterance.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from common import SHARED, WALL, row, table, time_call
from transformers import WhisperFeatureExtractor, WhisperModel

from phonokern.core.parallel import parallel_map, workers
from phonokern.formats.audio import read_audio
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.log_mel import RATE, log_mel
from phonokern.frontend.encoder.weights import checkpoint_folder
from phonokern.frontend.mfcc import resample

CORES, UTTERANCES = 2, 24


class Peer:
    """transformers' own modules, cut off after the last layer that we use."""

    def __init__(self, front_end, int8=False):
        folder = checkpoint_folder(front_end.source)[0]
        self.encoder = WhisperModel.from_pretrained(folder, dtype=torch.float32).encoder.eval()
        self.encoder.layers = self.encoder.layers[: front_end.layers[-1]]
        self.extractor = WhisperFeatureExtractor(self.encoder.config.num_mel_bins)
        self.layers = front_end.layers
        if int8:
            self.encoder = torch.ao.quantization.quantize_dynamic(self.encoder, {torch.nn.Linear})

    def mel(self, audio, padding):
        samples = np.pad(audio.samples, (0, RATE // 2))
        options = {"sampling_rate": RATE, "padding": padding, "return_tensors": "pt"}
        return self.extractor(samples, **options).input_features

    @torch.inference_mode()
    def states(self, mel):
        encoder, gelu, taps = self.encoder, torch.nn.functional.gelu, []
        state = gelu(encoder.conv2(gelu(encoder.conv1(mel)))).permute(0, 2, 1)
        state = state + encoder.embed_positions.weight[: state.shape[1]]
        for number, block in enumerate(encoder.layers, 1):
            state = block(state, None)
            if number in self.layers:
                taps.append(torch.nn.functional.layer_norm(state[0], state.shape[2:]))
        return torch.cat(taps, dim=1).numpy()

    def seconds(self, audios, padding="do_not_pad", repeats=3):
        def run(threads):
            torch.set_num_threads(CORES // threads)
            with ThreadPoolExecutor(threads) as pool:
                return list(pool.map(lambda one: self.states(self.mel(one, padding)), audios))

        return min(time_call(run, n, clock=WALL, repeats=repeats)[0] for n in (1, CORES))


def ours(front_end, audios):
    with workers(CORES):
        return list(parallel_map(front_end.compute, audios))


def main(names):
    paths = sorted((SHARED / "data/mboshi").rglob("*.opus"))
    chosen = paths[:: len(paths) // UTTERANCES][:UTTERANCES]
    audios = [resample(read_audio(path), RATE) for path in chosen]
    total = sum(len(audio.samples) for audio in audios) / RATE
    print(f"{len(audios)} utterances, {total:.0f} s. Each figure is wall seconds for an hour.")
    table("Encoder", "phonokern", "torch, same frames", "torch in int8", "torch, 30 s", "Cosine")
    for name in names:
        front_end = EncoderFrontEnd.named(name)
        peer, encoder = Peer(front_end), front_end.load()
        own = time_call(ours, front_end, audios, clock=WALL, repeats=3)[0]
        theirs = [peer.seconds(audios), Peer(front_end, int8=True).seconds(audios)]
        theirs.append(peer.seconds(audios, "max_length", repeats=1))
        mels = [log_mel(audio.samples, peer.extractor.feature_size) for audio in audios]
        products = [encoder.states_of_mel(m) * peer.states(torch.from_numpy(m[None])) for m in mels]
        cells = (f"{3600 * one / total:.1f} ({one / own:.1f}x)" for one in theirs)
        row(name, f"{3600 * own / total:.1f}", *cells, f"{np.concatenate(products).mean():.4f}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["whisper-base"])
