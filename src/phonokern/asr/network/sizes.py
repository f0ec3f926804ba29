"""The sizes and starting weights of the network, as functions of the amount of speech."""

from typing import NamedTuple

from phonokern.asr.gmm.size_rules import MILLION, PowerLaw, Ramp, SizeRule, Thresholds


class NetworkRules(NamedTuple):
    """The rules for the network, each from the frames of training speech.

    They were chosen on speakers held out of the LibriSpeech and AN4 training sets, which have
    4 hours and 42 minutes of speech, and are untested on larger corpora.

    Attributes
    ----------
    states : SizeRule
        The most tied states, which are the network's outputs.
    gaussians : SizeRule
        The total number of Gaussians whose scores are added to the network's.
    million_rows : SizeRule
        The output frames to train on, in millions. A small corpus gets more epochs.
    distortion : SizeRule
        The strength of the augmentation. A small corpus gets more.
    unit_blocks : SizeRule
        The hidden units of each layer, in blocks of 64.
    rank : SizeRule
        The width of the residual stream between the layers.
    acoustic_scale, word_penalty : SizeRule
        The search weights from which tuning starts. A model of a few minutes has flatter scores,
        and would drop words under the weights of a larger one.
    """

    states: SizeRule = PowerLaw(0.9, 0.5, most=2000)
    gaussians: SizeRule = PowerLaw(per=60, most=8000)
    million_rows: SizeRule = PowerLaw(
        2.3, 0.6, MILLION, least=PowerLaw(0.5, 1, MILLION), most=PowerLaw(40, 1, MILLION, 0.05)
    )
    distortion: SizeRule = PowerLaw(0.15, -0.7, MILLION, least=0.1, most=0.6)
    unit_blocks: SizeRule = PowerLaw(10.5, 0.4, MILLION, least=2, most=16)
    rank: SizeRule = Thresholds((0.1, 30), (64, 128, 192))
    acoustic_scale: SizeRule = Ramp((0.04, 0.2), (1.1, 0.9))
    word_penalty: SizeRule = Ramp((0.04, 0.2), (0.5, 2.0))


RULES = NetworkRules()
