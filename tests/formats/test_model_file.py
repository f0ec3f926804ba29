import pickle

import numpy as np
import pytest
from safetensors.numpy import save

from phonokern.core.errors import FileError
from phonokern.formats import model_file
from phonokern.formats.model_file import check_model_output, read_model, write_model

METADATA = {"phones": ["ʃ", 'a"'], "rate": 16000}
ARRAYS = {"w": np.arange(6.0).reshape(2, 3).T, "one": np.int32(7), "none": np.zeros((0, 2), bool)}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "m", "speech", METADATA, ARRAYS)
    return tmp_path / "m"


def test_a_model_reads_back_and_is_written_the_same_way_each_time(path):
    metadata, arrays = read_model(path, "speech")
    assert metadata == METADATA
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
    first = path.read_bytes()
    write_model(path, "speech", metadata, arrays)
    assert path.read_bytes() == first


def test_no_changed_byte_or_cut_goes_unnoticed(path):
    data = path.read_bytes()
    for i in range(len(data)):
        for damaged in (data[:i], data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(FileError):
                read_model(path, "speech")


@pytest.mark.parametrize("data", [pickle.dumps({}), save({"w": np.ones(2)}), b"notes"])
def test_a_foreign_file_is_neither_loaded_nor_replaced(path, data):
    path.write_bytes(data)
    with pytest.raises(FileError, match="not a phonokern model"):
        read_model(path, "speech")
    with pytest.raises(FileError, match="not be overwritten"):
        check_model_output(path)


def test_a_model_of_another_kind_is_neither_loaded_nor_replaced(path):
    with pytest.raises(FileError, match="kind 'speech'"):
        read_model(path, "svm")
    with pytest.raises(FileError, match="not be overwritten"):
        write_model(path, "svm", {}, {})


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 3)
        write_model(path, "speech", {}, {})
    with pytest.raises(FileError, match="upgrade"):
        read_model(path, "speech")
