"""Kaldi's binary archives of float matrices, and the script files that index them."""

import struct
from pathlib import Path

from phonokern.core.types import Array


def kaldi_key(name: str) -> str:
    """Make an archive key from a name, as Kaldi ends a key at white space.

    Parameters
    ----------
    name : str
        The recording's name.

    Returns
    -------
    str
        The name with spaces, % and unprintable characters percent-encoded. Distinct names give
        distinct keys.
    """
    return "".join(
        "".join(f"%{byte:02X}" for byte in letter.encode(errors="surrogateescape"))
        if letter in " %" or not letter.isprintable()
        else letter
        for letter in name
    )


def dump_kaldi_matrix(key: str, matrix: Array) -> bytes:
    """Write one entry of a binary Kaldi archive.

    Parameters
    ----------
    key : str
        The entry's key, from `kaldi_key`.
    matrix : ndarray of shape (n_frames, n_features)
        The values, which are stored as float32.

    Returns
    -------
    bytes
        The entry. Entries laid end to end are an archive.
    """
    rows, columns = matrix.shape if matrix.size else (0, 0)  # Kaldi refuses 0 rows of 13 columns
    header = key.encode() + b" \0BFM " + struct.pack("<bibi", 4, rows, 4, columns)
    return header + matrix.astype("<f4").tobytes()


def script_line(key: str, archive: Path, offset: int = 0) -> str:
    """Make the line of an .scp file for an entry of an archive.

    Parameters
    ----------
    key : str
        The entry's key.
    archive : Path
        Where the archive lies.
    offset : int, default 0
        The number of bytes before the entry.

    Returns
    -------
    str
        The key, the path and the matrix's byte offset, with a line end.
    """
    return f"{key} {archive}:{offset + len(key.encode()) + 1}\n"
