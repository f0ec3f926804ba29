"""HTK parameter files, uncompressed and without a checksum."""

import struct

import numpy as np

from phonokern.core.types import Array, Seconds

_MFCC, _USER = 6, 9
_DELTAS, _ACCELERATIONS, _C0 = 0o400, 0o1000, 0o20000
_TICKS_PER_SECOND = 10_000_000


def dump_htk_cepstra(frames: Array, hop: Seconds, *, deltas: bool) -> bytes:
    """MFCC_0 or MFCC_0_D_A, from frames that have C0 first: HTK wants it last in each block."""
    blocks = 3 if deltas else 1
    count, width = frames.shape
    reordered = np.roll(frames.reshape(count, blocks, width // blocks), -1, axis=2)
    kind = _MFCC | _C0 | (_DELTAS | _ACCELERATIONS if deltas else 0)
    return _dump(reordered.reshape(count, width), hop, kind)


def dump_htk_user(frames: Array, hop: Seconds) -> bytes:
    """Any frames as they are, of kind USER."""
    return _dump(frames, hop, _USER)


def _dump(frames: Array, hop: Seconds, kind: int) -> bytes:
    count, width = frames.shape
    header = struct.pack(">iihH", count, round(hop * _TICKS_PER_SECOND), 4 * width, kind)
    return header + frames.astype(">f4").tobytes()
