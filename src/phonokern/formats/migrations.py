"""Brings the contents of older model files to the present format, as they load.

The numbers here are what format 1 left unsaid, and must never follow changes of the defaults.
"""

from typing import Any

import numpy as np

from phonokern.core.stored import Arrays, json_array, nested, part

Contents = tuple[dict[str, Any], Arrays]


def migrated(version: int, kind: str, metadata: dict[str, Any], arrays: Arrays) -> Contents:
    """The contents of a model file as the present format would hold them.

    Parameters
    ----------
    version : int
        The file's format.
    kind : str
        What it is a model of.
    metadata : dict
        Its JSON document.
    arrays : dict of ndarray
        Its arrays.

    Returns
    -------
    metadata : dict
    arrays : dict of ndarray
    """
    if version == 1 and kind == "speech":
        return _speech_from_1(metadata, arrays)
    if version == 1 and kind == "speakers":
        return _speakers_from_1(metadata, arrays)
    if version == 1 and kind == "svm" and "scaling" in arrays:
        return metadata, arrays | {"scaled_features": np.arange(arrays["scaling"].size // 2)}
    return metadata, arrays


def _speech_from_1(metadata: dict[str, Any], arrays: Arrays) -> Contents:
    rate = metadata["features"]["rate"]
    parts = {
        "aligner": _aligner_from_1(part(arrays, "aligner"), rate),
        "recognizer": _recognizer_from_1(metadata, arrays),
    }
    if classifier := part(arrays, "classifier"):
        parts["classifier"] = _classifier_from_1(classifier)
    kept = {name: metadata[name] for name in ("phones", "lexicon")}
    return {"parts": list(parts), "rate": rate, **kept}, nested(**parts)


def _aligner_from_1(arrays: Arrays, rate: int) -> Arrays:
    hop = round(0.005 * rate) / rate
    stream = _stream(rate, 0.012, hop, filters=26, coefficients=12, low_hz=50.0, lifter=0)
    vad = _vad(0.4, 95, peak_frames=80, min_range=10.0, max_range=50.0)
    names = {
        "voice": "speaker_prior",
        "matching": "match_calibration",
        "tally.frames": "stats.occupancy",
        "tally.visits": "stats.occurrences",
        "tally": "stats",
        "machine.waves": "boundary_model.frequencies",
        "machine": "boundary_model",
    }
    settings = {
        "stride": 2,
        "change_spans": [1, 2, 3, 5, 8],
        "abruptness_span": 3,
        "speaker_prior_frames": 100.0,
        "band_edges": [-10, -5, -2, -1, 0, 1, 2, 5, 10],
        "linear_weight": 0.3,
        "abruptness_weight": 1.5,
        "pair_gamma": 0.25,
        "pair_identity": 0.1,
        "mean_noise_variance": 100.0,
        "duration_noise_variance": 3.0,
    }
    return {
        **_renamed(arrays, names),
        **_front_end(rate, [stream], vad, dither=2.0**-15),
        "settings": json_array(settings),
        "boundary_calibration": np.array([0.07, 1.2, -0.08, -1.0, -0.15, -1.0, -1.1, 0.9]),
    }


def _recognizer_from_1(metadata: dict[str, Any], arrays: Arrays) -> Arrays:
    mfcc, names = metadata["features"], ("system", "acoustic", "word_ngrams", "phone_ngrams")
    stream = {"mfcc": mfcc, "keep_c0": True, "deltas": 0}
    acoustic = "network" if metadata["acoustic"] == "kernel" else metadata["acoustic"]
    return {
        **nested(**{name: part(arrays, name) for name in names}),
        **_front_end(mfcc["rate"], [stream], _vad(0.3, 98, max_range=45 / 0.7), dither=2.0**-15),
        "acoustic_name": json_array(acoustic),
        "phones": json_array(metadata["phones"]),
        "word_ngrams.vocabulary": json_array(metadata["word_vocabulary"]),
        "phone_ngrams.vocabulary": json_array(metadata["phone_vocabulary"]),
    }


def _classifier_from_1(arrays: Arrays) -> Arrays:
    rate = int(arrays["common.rate"][0])
    streams = [
        _stream(rate, 0.028, 0.005, filters=32, coefficients=20, lifter=0),
        _stream(rate, 0.008, 0.005, filters=20, coefficients=16, lifter=0),
    ]
    factors = [0.88, 0.9, 0.92, 0.94, 0.96, 0.98, 1.0, 1.02, 1.04, 1.06, 1.08, 1.1, 1.12]
    # Pieces were shorter than 10 s, so a segment of just that length was cut in two.
    sampling = {"seconds": 40, "piece_seconds": 10 - 1e-9, "whole_stride": True}
    priors = {"mean_prior": 50, "offset_prior": 25, "temperature": 2}
    names = {
        "common.mean": "vtln.mean",
        "common.sounds": "vtln.gmm",
        "common.centres": "vtln.gaussian_means",
        "common.log_volumes": "vtln.log_jacobians",
        "affinity": "bigram",
        "powers": "fusion_weights",
        **{f"clouds{n}": f"student_t{n}" for n in range(3)},
    }
    kept = {name: array for name, array in arrays.items() if name != "common.rate"}
    return {
        **_renamed(kept, names),
        **_front_end(rate, streams, _vad(0.5, 99, hangover=40)),
        "vtln.warps": json_array({"factors": factors, "kept": [15, 10], "prior_cost": 30}),
        "vtln.settings": json_array(
            {"sampling": sampling, "frame_stride": 4, "stream": 0, **priors}
        ),
        "layout": json_array(_segment_layout_of_1()),
        **{f"student_t{n}.degrees_of_freedom": np.array([14.0]) for n in range(3)},
    }


def _segment_layout_of_1() -> dict[str, Any]:
    around = [-60, -35, -20, -10, 0, 10, 20, 35, 60]
    fifths = [0, 0, 0, 0, 0.1, 0.3, 0.7, 0.9, 1, 1, 1, 1]
    sections = {
        "halves": (0, [0, 0.5, 1], [0, 0, 0]),
        "thirds": (0, [0, 0, 0.3, 0.7, 1, 1], [-30, 0, 0, 0, 0, 30]),
        "fifths": (1, fifths, [-60, -25, -8, 0, 0, 0, 0, 0, 0, 8, 25, 60]),
        "onset": (1, [0] * 9, around),
        "offset": (1, [1] * 9, around),
    }
    fields = ("stream", "fractions", "milliseconds")
    return {
        "sections": {name: dict(zip(fields, one, strict=True)) for name, one in sections.items()},
        "views": [["thirds", "fifths"], ["halves", "onset"], ["halves", "offset"]],
        "context": 0.08,
        "duration_weights": [7, 20, 7],
        "duration_range": [0.005, 2.0],
    }


def _speakers_from_1(metadata: dict[str, Any], arrays: Arrays) -> Contents:
    band = {"low_hz": 0.0, "high_hz": 0.925 * metadata["rate"] / 2}
    streams = [
        _stream(16000, 0.04, 0.01, filters=78, coefficients=30, **band) | {"deltas": 6},
        _stream(16000, 0.02, 0.01, filters=40, coefficients=24, **band),
        _stream(4000, 0.128, 0.01, filters=80, coefficients=40, low_hz=0.0, high_hz=1000.0),
    ]
    streams = [stream | {"keep_c0": False} for stream in streams]
    options = {"rms": 0.1, "centred": True, "energy_stream": 1}
    settings = {
        "views": [[0, 1], [1, 3]],
        "silence_energy": 0.0,
        "enrolment": {"seconds": 60, "piece_seconds": 5, "whole_stride": False},
        "trial": {"seconds": 120, "piece_seconds": 5, "whole_stride": False},
        "impostor_speeds": [0.8, 1.25],
        "frame_stride": 2,
        "probability_floor": 0.1,
    }
    speakers = metadata["speakers"]
    names = {f"voice{n}.stand_ins": f"voice{n}.impostors" for n in range(len(speakers))}
    names |= {"own_votes": "target_scores", "other_votes": "nontarget_scores"}
    return {"speakers": speakers}, {
        **_renamed(arrays, names),
        **_front_end(metadata["rate"], streams, _vad(0.3, 98), **options),
        **{f"view{n}.gamma": np.array([0.5]) for n in range(2)},
        "settings": json_array(settings),
        "calibration": np.array([15.2, 0.35, 0.39, 0.87, 0.52, 1.82, -0.74]),
        "verifier": np.empty((2, 0)),
        **{f"voice{n}.speech": np.empty((0, 0), np.float16) for n in range(len(speakers))},
    }


def _renamed(arrays: Arrays, names: dict[str, str]) -> Arrays:
    """`names` maps the old name of an array, or of a group of them, to its new one."""
    renamed = {}
    for name, array in arrays.items():
        old = name if name in names else name.rpartition(".")[0]
        renamed[names.get(old, old) + name.removeprefix(old)] = array
    return renamed


def _front_end(rate: int, streams: list[dict], vad: dict, **options: Any) -> Arrays:
    plain = {"dither": 0.0, "rms": None, "centred": False, "energy_stream": 0}
    settings = {"kind": "cepstral", "rate": rate, "streams": streams, "vad": vad, **plain}
    return {"front_end": json_array(settings | options)}


def _stream(rate: int, window: float, hop: float, **options: Any) -> dict[str, Any]:
    kaldi = {"low_hz": 20.0, "high_hz": None, "warp": 1.0, "preemphasis": 0.97, "lifter": 22}
    mfcc = {"rate": rate, "window": window, "hop": hop, "style": "kaldi", **kaldi, **options}
    return {"mfcc": mfcc, "keep_c0": True, "deltas": 0}


def _vad(threshold: float, loud_percentile: float, **options: Any) -> dict[str, Any]:
    levels = {"threshold": threshold, "quiet_percentile": 5, "loud_percentile": loud_percentile}
    plain = {"peak_frames": None, "min_range": 0.0, "max_range": 1e6, "hangover": 0}
    return levels | plain | options
