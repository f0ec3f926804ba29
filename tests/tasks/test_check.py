import soundfile
import soxr
from click.testing import CliRunner
from recordings import put, put_audio

from phonokern.cli.main import main
from phonokern.formats.model_file import write_model
from phonokern.tasks.check import check
from phonokern.tasks.demo import CORPUS as DEMO


def test_every_problem_is_found_in_one_pass(tmp_path):
    corpus = tmp_path / "corpus"
    recordings = {
        "fine": ({"level": 1.0}, "Cat, zork zork [cough]"),
        "silent": ({"level": 0}, "cat"),
        "clipped": ({"level": 3}, "cat blip"),
        "short": ({"seconds": 0.02}, "cat"),
        "crowded": ({}, "cat " * 30),
        "wordless": ({}, "..."),
        "narrow": ({"rate": 8000}, "shoe"),
    }
    for name, (audio, text) in recordings.items():
        put_audio(corpus / f"{name}.wav", **audio)
        put(corpus / f"{name}.txt", text)
    lexicon = put(tmp_path / "d.dict", "cat k a t\nbare\nshoe ʃ u\nbare2\nunused q\n")
    metadata = {"parts": [], "phones": list("katu"), "lexicon": {}, "rate": 8000}
    write_model(tmp_path / "m", "speech", metadata, {})
    report = check(corpus, lexicon, tmp_path / "m")
    assert [(p.path.name, p.line) for p in report.problems] == [
        *((name, None) for name in ("crowded.wav", "short.wav", "silent.wav", "wordless.txt")),
        ("d.dict", 2),
        ("d.dict", 4),
    ]
    assert [warning.path.name for warning in report.warnings] == ["narrow.wav", "clipped.wav"]
    assert [(w.name, w.uses, w.path.name) for w in report.unknown_words] == [
        ("zork", 2, "fine.txt"),
        ("blip", 1, "clipped.txt"),
    ]
    assert [phone.name for phone in report.unknown_phones] == ["ʃ"]
    assert report.recordings == 3
    result = CliRunner().invoke(main, ["check", str(corpus), "--lexicon", str(lexicon)])
    assert (result.exit_code, "d.dict, line 4" in result.stdout) == (1, True)


def test_a_sound_corpus_passes_with_the_models_own_dictionary(tmp_path):
    put(tmp_path / "a.lab", "cat")
    audio = put_audio(tmp_path / "a.wav")
    metadata = {"parts": [], "phones": ["k"], "lexicon": {"cat": [[["k"], 1.0]]}, "rate": 16000}
    write_model(tmp_path / "m", "speech", metadata, {})
    result = CliRunner().invoke(main, ["check", str(audio), "--model", str(tmp_path / "m")])
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "No problems found.")
    put_audio(audio, rate=8000)
    (problem,) = check(audio, model=tmp_path / "m").problems
    assert "8000 Hz is too low for this 16000 Hz model" in problem.cause


def test_telephone_audio_is_noticed_behind_a_high_sample_rate(tmp_path):
    samples, rate = soundfile.read(DEMO / "test/voice09/voice09_01.flac")
    narrow = soxr.resample(soxr.resample(samples, rate, 8000), 8000, rate)
    for name, wave in (("a", samples), ("b", narrow)):
        soundfile.write(tmp_path / f"{name}.wav", wave, rate)
        put(tmp_path / f"{name}.txt", "cat")
    (warning,) = check(tmp_path).warnings
    assert (warning.path.name, "above 4 kHz" in warning.cause) == ("b.wav", True)
