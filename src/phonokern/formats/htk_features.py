"""HTK parameter files, uncompressed and without a checksum."""

import struct

import numpy as np

from phonokern.core.types import Array, Seconds

_MFCC, _USER = 6, 9
_DELTAS, _ACCELERATIONS, _C0 = 0o400, 0o1000, 0o20000
_TICKS_PER_SECOND = 10_000_000


def dump_htk_cepstra(frames: Array, hop: Seconds, *, deltas: bool) -> bytes:
    """Write MFCCs as an HTK parameter file of kind MFCC_0 or MFCC_0_D_A.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, n_features)
        Cepstra with C0 first. It is moved to the end of each block, where HTK expects it.
    hop : float
        Seconds from one frame to the next.
    deltas : bool
        Whether the columns are three equal blocks: cepstra, deltas and delta-deltas.

    Returns
    -------
    bytes
        The file's content.
    """
    blocks = 3 if deltas else 1
    count, width = frames.shape
    reordered = np.roll(frames.reshape(count, blocks, width // blocks), -1, axis=2)
    kind = _MFCC | _C0 | (_DELTAS | _ACCELERATIONS if deltas else 0)
    return _dump(reordered.reshape(count, width), hop, kind)


def dump_htk_user(frames: Array, hop: Seconds) -> bytes:
    """Write any features as an HTK parameter file of kind USER.

    Parameters
    ----------
    frames : ndarray of shape (n_frames, n_features)
        The features, whose columns keep their order.
    hop : float
        Seconds from one frame to the next.

    Returns
    -------
    bytes
        The file's content.
    """
    return _dump(frames, hop, _USER)


def _dump(frames: Array, hop: Seconds, kind: int) -> bytes:
    count, width = frames.shape
    header = struct.pack(">iihH", count, round(hop * _TICKS_PER_SECOND), 4 * width, kind)
    return header + frames.astype(">f4").tobytes()
