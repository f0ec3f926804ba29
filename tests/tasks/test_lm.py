import numpy as np
import pytest
from click.testing import CliRunner

from phonokern.cli.main import main
from phonokern.core.errors import FileError
from phonokern.formats.arpa import read_arpa
from phonokern.ngram.perplexity import sentence_log10s
from phonokern.tasks.lm import lm


def text_file(path, lines):
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def random_lines(count, seed):
    rng = np.random.default_rng(seed)
    return [" ".join(f"w{n % 30}" for n in rng.zipf(1.4, rng.integers(1, 8))) for _ in range(count)]


@pytest.mark.parametrize(("order", "name"), [(1, "a.arpa"), (2, "a.arpa.gz"), (4, "a.arpa")])
def test_the_perplexity_is_that_of_the_file_written(tmp_path, order, name):
    trial = random_lines(30, 1)
    text, test = text_file(tmp_path / "a", random_lines(300, 0)), text_file(tmp_path / "b", trial)
    measured = lm(text, tmp_path / name, order=order, test=test).perplexity
    model = read_arpa(tmp_path / name)
    log10 = sum(sentence_log10s(model, [line.split() for line in trial]))
    assert (len(model.orders), measured.unknown_words) == (order, 0)
    assert measured.value == pytest.approx(10 ** (-log10 / (measured.words + 30)), rel=1e-4)


def test_held_out_sentences_are_unseen_when_measured_but_part_of_the_model(tmp_path):
    summary = lm(text_file(tmp_path / "a", ["yes"] * 9 + ["yes no"]), tmp_path / "a.arpa")
    assert (summary.perplexity.words, summary.perplexity.unknown_words) == (2, 1)
    assert "no" in summary.model.vocabulary


def test_words_are_normalised_as_in_transcripts(tmp_path):
    text = text_file(tmp_path / "a", ["“It’s here,” [door slams] she said.", "", "<s> HERE </s>"])
    summary = lm(text, tmp_path / "a.arpa")
    assert summary.model.vocabulary == ["<s>", "</s>", "here", "it's", "said", "she"]
    assert (summary.sentences, summary.perplexity) == (2, None)


def test_a_lexicon_fixes_the_vocabulary(tmp_path):
    lexicon = text_file(tmp_path / "a.dict", ["ICE aɪ s", "CREAM k r i m", "CAKE k eɪ k"])
    summary = lm(text_file(tmp_path / "a", ["Ice-cream van"]), tmp_path / "o", lexicon=lexicon)
    assert summary.model.vocabulary == ["<s>", "</s>", "<unk>", "cake", "cream", "ice"]
    assert (summary.words, summary.unknown_words) == (3, 1)


@pytest.mark.parametrize(
    ("name", "line"), [("a.transcription", "<s> YES </s> (a1)"), ("1-2.trans.txt", "1-2-0 YES")]
)
def test_names_of_recordings_are_not_words(tmp_path, name, line):
    assert lm(text_file(tmp_path / name, [line]), tmp_path / "o").model.vocabulary[2:] == ["yes"]


def test_the_text_cannot_be_overwritten(tmp_path):
    text = text_file(tmp_path / "a", ["yes"])
    run = CliRunner().invoke(main, ["lm", str(text), str(text)])
    assert (run.exit_code, text.read_text()) == (1, "yes")


def test_a_text_without_words_is_refused(tmp_path):
    with pytest.raises(FileError, match="holds no words"):
        lm(text_file(tmp_path / "a", ["...", ""]), tmp_path / "o")
