import json
import os

import numpy as np
import pytest

from phonokern.core.errors import FileError
from phonokern.formats.records import Audio
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.log_mel import log_mel

REASON = 'needs torch and transformers: pip install ".[wav2vec2]"'
torch = pytest.importorskip("torch", reason=REASON)
transformers = pytest.importorskip("transformers", reason=REASON)

TINY = {"hidden_size": 32, "num_hidden_layers": 6, "num_attention_heads": 2}
TINY |= {"intermediate_size": 48, "conv_dim": [16] * 7, "initializer_range": 0.2}
LARGE_STYLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}


def their_states(model, values, layers):
    with torch.inference_mode():
        states = model.eval()(torch.from_numpy(values[None]), output_hidden_states=True)
    taps = [states.hidden_states[layer][0] for layer in layers]
    return np.hstack([torch.nn.functional.layer_norm(tap, tap.shape[1:]) for tap in taps])


def their_wav2vec2_states(model, samples, layers):
    extractor = transformers.Wav2Vec2FeatureExtractor()
    standard = extractor(samples, sampling_rate=16000).input_values[0]
    return their_states(model, np.pad(standard, 40), layers)


def random_model(kind, **settings):
    torch.manual_seed(0)
    kind = getattr(transformers, kind)
    model = kind(kind.config_class(**settings))
    with torch.no_grad():  # or every norm would have a gain of 1, and every bias be 0
        for values in model.parameters():
            values += 0.05 * torch.randn_like(values)
    return model


@pytest.mark.parametrize("bands", [80, 128])
def test_the_log_mel_spectrogram_is_whispers(speech, bands):
    extractor = transformers.WhisperFeatureExtractor(feature_size=bands)
    expected = extractor(speech, sampling_rate=16000).input_features[0]
    padded = np.pad(speech, (0, 30 * 16000 - len(speech)))
    np.testing.assert_allclose(log_mel(padded, bands), expected, atol=2e-4)


def test_the_default_encoder_has_the_states_of_transformers(speech, downloaded):
    model = transformers.WhisperModel.from_pretrained(downloaded("openai/whisper-base"))
    mel, front_end = log_mel(np.resize(speech, 30 * 16000), 80), EncoderFrontEnd.named()
    found = EncoderFrontEnd.named(quantised=False).load().states_of_mel(mel)
    np.testing.assert_allclose(found, their_states(model.encoder, mel, front_end.layers), atol=5e-3)


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
def test_whisper_weights_may_be_sharded_and_of_half_precision(speech, tmp_path, precision):
    sizes = {"d_model": 128, "encoder_layers": 3, "encoder_attention_heads": 2, "num_mel_bins": 128}
    sizes |= {"encoder_ffn_dim": 64, "decoder_layers": 0, "max_source_positions": 50}
    model = random_model("WhisperModel", **sizes).to(getattr(torch, precision))
    model.save_pretrained(tmp_path, max_shard_size="200KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    mel = log_mel(speech[:16000], 128)
    found = EncoderFrontEnd.named(tmp_path, (0, 2), quantised=False).load().states_of_mel(mel)
    np.testing.assert_allclose(found, their_states(model.float().encoder, mel, (0, 2)), atol=1e-3)


def test_wav2vec2_has_the_states_of_transformers(speech, downloaded):
    name, samples = "facebook/wav2vec2-base-960h", speech[:24000]
    model = transformers.Wav2Vec2Model.from_pretrained(downloaded(name))
    front_end = EncoderFrontEnd.named(name)
    assert (front_end.family, front_end.layers, front_end.width) == ("wav2vec2", (6, 8, 10), 2304)
    expected = their_wav2vec2_states(model, samples, front_end.layers)
    np.testing.assert_allclose(front_end.compute(Audio(samples, 16000)).values, expected, atol=0.02)


def save_as_before_safetensors(model, folder):
    model.config.save_pretrained(folder)
    weights = {
        name.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): values
        for name, values in model.state_dict().items()
    }
    torch.save(weights, folder / "pytorch_model.bin")


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        pytest.param("Wav2Vec2ForPreTraining", LARGE_STYLE, id="XLS-R"),
        pytest.param("Wav2Vec2ForCTC", LARGE_STYLE | {"adapter_attn_dim": 4}, id="MMS"),
        pytest.param("HubertModel", {}, id="HuBERT"),
        pytest.param("HubertForCTC", LARGE_STYLE, id="HuBERT large"),
        pytest.param("WavLMModel", {}, id="WavLM"),
        pytest.param("WavLMForCTC", LARGE_STYLE, id="WavLM large"),
    ],
)
def test_its_relatives_have_them_too(speech, tmp_path, kind, settings, is_pickled):
    model = random_model(kind, **TINY, **settings)
    if is_pickled:
        save_as_before_safetensors(model, tmp_path)
    else:
        model.save_pretrained(tmp_path, max_shard_size="100KB")
    front_end = EncoderFrontEnd.from_settings(EncoderFrontEnd.named(tmp_path).settings())
    expected = their_wav2vec2_states(model.base_model, speech, (3, 4, 5))
    found = front_end.compute(Audio(speech / 100, 16000)).values
    np.testing.assert_allclose(found, expected, atol=0.01)
    for length in (0, 319, 320, 959):
        assert front_end.load().states(speech[:length]).shape == (length // 320, front_end.width)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_that_holds_code_is_refused(tmp_path):
    transformers.HubertConfig(**TINY).save_pretrained(tmp_path)
    torch.save({"weight": MakesFolder(tmp_path / "ran")}, tmp_path / "pytorch_model.bin")
    with pytest.raises(FileError, match="something other than weights"):
        EncoderFrontEnd.named(tmp_path).load()
    assert not (tmp_path / "ran").exists()


def test_code_beside_a_model_is_not_run(speech, tmp_path):
    random_model("Wav2Vec2Model", **TINY).save_pretrained(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tmp_path / "config.json").read_text())
    config |= {"auto_map": {"AutoModel": "own.Model"}, "_attn_implementation_internal": "own"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert len(EncoderFrontEnd.named(tmp_path).load().states(speech)) == len(speech) // 320
    assert not (tmp_path / "ran").exists()


def test_weights_that_lack_a_layer_are_refused(tmp_path):
    random_model("HubertModel", **TINY | {"num_hidden_layers": 2}).save_pretrained(tmp_path)
    transformers.HubertConfig(**TINY).save_pretrained(tmp_path)
    with pytest.raises(FileError, match=r"lack encoder\.layers\.2"):
        EncoderFrontEnd.named(tmp_path).load()
