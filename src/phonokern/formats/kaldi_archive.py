"""Kaldi's binary archives of float matrices, and the script files that index them."""

import struct
from pathlib import Path

from phonokern.core.types import Array


def kaldi_key(name: str) -> str:
    """`name` as one token, distinct for distinct names: Kaldi ends a key at white space."""
    return "".join(
        "".join(f"%{byte:02X}" for byte in letter.encode(errors="surrogateescape"))
        if letter in " %" or not letter.isprintable()
        else letter
        for letter in name
    )


def dump_kaldi_matrix(key: str, matrix: Array) -> bytes:
    """One entry. Entries laid end to end are an archive."""
    rows, columns = matrix.shape if matrix.size else (0, 0)  # Kaldi refuses 0 rows of 13 columns
    header = key.encode() + b" \0BFM " + struct.pack("<bibi", 4, rows, 4, columns)
    return header + matrix.astype("<f4").tobytes()


def script_line(key: str, archive: Path) -> str:
    """The line of an .scp file for an archive of one entry."""
    return f"{key} {archive}:{len(key.encode()) + 1}\n"
