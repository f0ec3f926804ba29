import pytest
from click.testing import CliRunner
from recordings import put, put_audio, put_grid, rows

from phonokern.cli.main import main
from phonokern.core.errors import FileError
from phonokern.formats.labels import LABEL_FORMATS, read_label_sets, read_labels
from phonokern.tasks.convert import convert

TIERS = {"words": [(0.1, 0.50004, "new york")], "phones": [(0.1, 0.3, "n"), (0.3, 0.5, "j")]}


@pytest.mark.parametrize("name", ["convert", "align"])
def test_the_commands_offer_every_format(name):
    (option,) = (one for one in main.get_command(None, name).params if one.name == "format")
    assert list(option.type.choices) == list(LABEL_FORMATS)


@pytest.mark.parametrize(
    ("suffix", "told"),
    [
        (".eaf", ["times rounded"]),
        (".ctm", ["spaces or line breaks replaced", "tier 'phones' is left out"]),
        (".phn", ["tier 'words' is left out"]),
        (".srt", ["does not keep each label's times", "tier 'phones' is left out"]),
    ],
)
def test_what_the_target_cannot_hold_is_reported(tmp_path, suffix, told):
    source = put_grid(tmp_path / "a.TextGrid", TIERS)
    result = CliRunner().invoke(main, ["convert", str(source), str(tmp_path / f"b{suffix}")])
    assert result.exit_code == 0
    assert [phrase for phrase in told if phrase not in result.stderr] == []


def test_a_tier_can_be_chosen(tmp_path):
    source = put_grid(tmp_path / "a.TextGrid", TIERS)
    convert(source, tmp_path / "b.txt", tier="phones")
    assert rows(read_labels(tmp_path / "b.txt").tiers[0].intervals) == TIERS["phones"]
    with pytest.raises(FileError, match="it has words, phones"):
        convert(source, tmp_path / "b.txt", tier="tones")


def test_a_folder_joins_each_recordings_files_and_takes_the_audios_rate_and_length(tmp_path):
    put_audio(tmp_path / "in" / "s" / "a.wav", 2, rate=8000)
    for name, text in {
        "a.PHN": "0 4000 n",
        "a.WRD": "0 4000 no",
        "a.TXT": "0 16000 No.",
        "b.phn": "x",
    }.items():
        put(tmp_path / "in" / "s" / name, text)
    done = convert(tmp_path / "in", tmp_path / "out")
    assert ([p.path.name for p in done.problems], done.losses) == (["b.phn"], ())
    read = read_labels(*done.written)
    assert (done.written, read.end) == ((tmp_path / "out" / "s" / "a.TextGrid",), 2)
    assert {t.name: rows(t.intervals) for t in read.tiers} == {
        "phones": [(0, 0.5, "n")],
        "words": [(0, 0.5, "no")],
    }


def test_a_file_of_many_recordings_goes_to_a_folder_that_no_name_can_leave(tmp_path):
    source = put(tmp_path / "all.ctm", "a 1 0 1 x\n../../b 1 0 1 y\n")
    assert convert(source, tmp_path / "out").written == tuple(
        tmp_path / "out" / f"{name}.TextGrid" for name in "ab"
    )
    convert(tmp_path / "out", tmp_path / "all.mlf")
    assert list(read_label_sets(tmp_path / "all.mlf")) == ["a", "b"]
    with pytest.raises(FileError, match="give a folder"):
        convert(source, tmp_path / "one.TextGrid")


def test_the_source_is_never_overwritten(tmp_path):
    first = put_grid(tmp_path / "a.TextGrid", TIERS)
    (second,) = convert(first, tmp_path / "out").written
    for source, target in [(first, first), (second, first), (second, second), (second.parent,) * 2]:
        with pytest.raises(FileError):
            convert(source, target, tier="words")
    assert len(read_labels(first).tiers) == len(read_labels(second).tiers) == 2
