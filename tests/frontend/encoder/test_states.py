import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from phonokern.core.parallel import workers
from phonokern.formats.records import Audio
from phonokern.frontend.base import Segment
from phonokern.frontend.encoder.front_end import EncoderFrontEnd


@pytest.fixture
def front_end(downloaded):
    downloaded("openai/whisper-base")
    return EncoderFrontEnd.named()


def states(front_end, samples):
    return front_end.compute(Audio(samples, 16000)).values


def cosines(first, second):
    return np.mean(first * second, axis=1)  # each layer has mean 0 and variance 1


def test_the_states_in_8_bit_integers_are_close_to_those_in_floats(front_end, speech):
    exact = states(replace(front_end, quantised=False), speech)
    similarity = cosines(states(front_end, speech), exact)
    assert 0.99 < similarity.mean() < 0.99999
    assert np.quantile(similarity, 0.02) > 0.97


def test_the_runtime_keeps_no_record_to_send_to_its_makers(front_end, tmp_path):
    from huggingface_hub.constants import HF_HOME

    inherited = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    env = inherited | {"HOME": tmp_path, "XDG_CACHE_HOME": tmp_path, "HF_HOME": HF_HOME}
    code = f"from {EncoderFrontEnd.__module__} import EncoderFrontEnd as E; E.named().load()"
    subprocess.run([sys.executable, "-c", code], env=env, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


@pytest.mark.parametrize("gain", [0.001, 30])
def test_gain_changes_nothing(front_end, speech, gain):
    exact = replace(front_end, quantised=False)
    louder = speech * np.float32(gain)
    np.testing.assert_allclose(states(exact, louder), states(exact, speech), atol=5e-3)


@pytest.mark.parametrize("length", [0, 1, 319, 320, 16001])
def test_there_is_a_frame_for_every_20_ms_even_of_silence(front_end, length):
    features = front_end.compute(Audio(np.zeros(length, np.float32), 16000))
    assert features.values.shape == (length // 320, 1536)
    assert np.isfinite(features.values).all()
    assert len(features.energy) == len(features)


def test_long_audio_is_encoded_in_windows_that_keep_their_places(front_end, speech, tmp_path):
    front_end, second = replace(front_end, window=2, context=1), 16000
    samples = np.resize(speech, 9 * second + 100)
    soundfile.write(tmp_path / "a.wav", samples, second, "FLOAT")
    with workers(2):
        found = front_end.read(Segment(tmp_path / "a.wav", 0, len(samples) / second)).values
    alone = front_end.load().states
    expected = [alone(samples[: 3 * second])[:100]]
    expected += [alone(samples[(at - 1) * second : (at + 3) * second])[50:150] for at in (2, 4)]
    expected += [alone(samples[5 * second :])[50:]]
    assert cosines(found, np.concatenate(expected)).min() > 0.98
    assert len(found) == 450


def test_audio_longer_than_whispers_30_s_is_the_same_in_any_blocks(front_end, speech):
    front_end, samples = replace(front_end, layers=(1,)), np.resize(speech, 31 * 16000)
    blocks = [Audio(block, 16000) for block in np.array_split(samples, 7)]
    streamed = np.concatenate([window.values for window in front_end.stream(blocks)])
    assert len(streamed) == 31 * 50
    np.testing.assert_array_equal(streamed, states(front_end, samples))
