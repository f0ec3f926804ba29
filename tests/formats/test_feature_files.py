import struct
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from phonokern.formats.htk_features import dump_htk_cepstra, dump_htk_user
from phonokern.formats.kaldi_archive import dump_kaldi_matrix, kaldi_key, script_line


def test_htk_cepstra_have_c0_last_in_each_block():
    data = dump_htk_cepstra(np.arange(9.0)[None], 0.01, deltas=True)
    assert struct.unpack(">iihH9f", data) == (1, 100000, 36, 8966, 1, 2, 0, 4, 5, 3, 7, 8, 6)


def test_htk_user_frames_keep_their_order():
    data = dump_htk_user(np.arange(4.0).reshape(2, 2), 0.005)
    assert struct.unpack(">iihH4f", data) == (2, 50000, 8, 9, 0, 1, 2, 3)


def test_a_script_line_points_at_the_binary_marker():
    first = dump_kaldi_matrix("a", np.zeros((0, 13)))
    archive = first + dump_kaldi_matrix("é", np.array([[1.0, 2.0]]))
    offset = len(first) + int(script_line("é", Path("x.ark")).rpartition(":")[2])
    assert first == b"a \0BFM \4\0\0\0\0\4\0\0\0\0"
    assert archive[offset:] == b"\0BFM \4\1\0\0\0\4\2\0\0\0" + struct.pack("<2f", 1, 2)


@given(st.lists(st.text("a %20\t\n\xa0é", min_size=1), unique=True))
def test_keys_are_single_tokens_and_stay_distinct(names):
    keys = [kaldi_key(name) for name in names]
    assert all(key.split() == [key] for key in keys)
    assert len(set(keys)) == len(names)
