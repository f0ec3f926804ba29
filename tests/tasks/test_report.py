import base64
import io
import json
import re
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from browser import Browser
from praatio import textgrid

import phonokern
from phonokern.core.errors import FileError
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.evaluation.compare import compare
from phonokern.evaluation.report.page import write_page
from phonokern.evaluation.report.places import Place
from phonokern.evaluation.scores import Scores
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.tasks.align_checks import Check
from phonokern.tasks.report import write_report
from phonokern.tasks.score import score

DEMO = Path(phonokern.__file__).parent / "demo_corpus" / "test"
MARKUP = '"></script><b>ʃ</b>&lt;'
READOUT = "$('output').textContent"
LEGEND = "$$('.legend mark').filter((mark) => !mark.hidden).map((mark) => mark.className)"
RECORD_PLAYING = """AudioBufferSourceNode.prototype.start = function (_, from, length) {
  window.played = [from, length, this.buffer.duration];
}"""


def result(*rows):
    return Annotation((Tier("phones", tuple(Interval(*row) for row in rows)),), rows[-1][1])


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text("utf-8"))[1])


def places_of(page):
    data = data_of(page)
    return [(data["recordings"][number][0], *rest) for number, *rest in data["places"]]


def noise_corpus(folder, names, seconds):
    path = folder / "a noise #1.wav"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 16000 * seconds), 16000)
    first = Recording(path, "", seconds, 16000, (Utterance("ann", 0, seconds),))
    return Corpus(folder, tuple(replace(first, name=name) for name in names))


def column(browser, table, number):
    return browser.run(f"$$('#{table} tbody tr').map((row) => row.cells[{number}].textContent)")


def search(browser, table, text):
    browser.run(f"$('#{table} input').focus(); $('#{table} input').select()")
    browser.press(*text)


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    running = Browser(tmp_path_factory.mktemp("profile"))
    yield running
    running.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert not chromium.errors()
    assert {url.partition(":")[0] for url in chromium.requests()} <= {"file", "data"}


def test_without_a_reference_the_least_certain_come_first(page):
    corpus = read_corpus(DEMO / "voice09", need="audio")
    sure = {"voice09_01": 0.4, "voice09_02": 0.9, "voice09_03": 0.2}
    write_report(page, corpus, {name: result((0, 1, "a", c)) for name, c in sure.items()})
    assert [place[0] for place in places_of(page)] == ["voice09_03", "voice09_01"]


def test_with_a_reference_the_largest_error_comes_first(page):
    corpus = read_corpus(DEMO / "voice09", need="text")
    results = {one.name: one.annotation for one in corpus.recordings}
    for name, early in (("voice09_02", 0.06), ("voice09_07", 0.1)):
        first, *rest = results[name].tier("phones").intervals
        results[name] = result(first._replace(start=first.start - early), *rest)
    write_report(page, corpus, results)
    assert [(place[0], place[-1]) for place in places_of(page)] == [
        ("voice09_07", "a boundary is 100 ms off"),
        ("voice09_02", "a boundary is 60 ms off"),
    ]


def test_score_shows_results_for_recordings_that_have_no_labels(tmp_path, page):
    shutil.copy(DEMO / "voice09/voice09_01.flac", tmp_path)
    assert score(tmp_path, DEMO, page).overall.measures() == {}
    assert [row[0] for row in data_of(page)["recordings"]] == ["voice09_01"]


def test_score_takes_confidences_and_places_from_the_tables_that_align_wrote(demo, tmp_path, page):
    corpus, out = tmp_path / "corpus", tmp_path / "out"
    shutil.copytree(DEMO / "voice09", corpus, ignore=shutil.ignore_patterns("*.TextGrid"))
    (corpus / "voice09_03.txt").write_text("please take the zyzzyva")
    phonokern.align(demo.folder / "synthetic.model", corpus, out, report=page)
    expected = data_of(page)
    score(corpus, out, page)
    assert data_of(page)["places"] == expected["places"] != []
    confidences = [[row[4][-1] for row in one["recordings"]] for one in (data_of(page), expected)]
    assert confidences[0] == pytest.approx(confidences[1], abs=0.11)


@pytest.mark.parametrize("afresh", [False, True])
def test_boundaries_that_align_kept_are_not_reported_as_its_accuracy(demo, page, afresh):
    audio = DEMO / "voice09/voice09_01.flac"
    phonokern.align(demo.folder / "synthetic.model", audio, report=page, afresh=afresh)
    assert ("within 20 ms" in page.read_text("utf-8")) == afresh


def test_a_page_of_the_users_is_not_overwritten(page):
    page.write_text("mine")
    with pytest.raises(FileError, match="not be overwritten"):
        score(DEMO, DEMO, page)


def test_the_times_in_a_browser_are_the_textgrids_and_the_places_are_aligns(
    demo, tmp_path, page, browser
):
    corpus = tmp_path / "corpus"
    shutil.copytree(DEMO / "voice09", corpus, ignore=shutil.ignore_patterns("*.TextGrid"))
    (corpus / "voice09_03.txt").write_text("please take the zyzzyva")
    aligned = phonokern.align(
        demo.folder / "synthetic.model", corpus, tmp_path / "out", report=page
    )
    browser.open(page)
    assert column(browser, "places", 1) == [check.recording for check in aligned.checks] != []
    assert browser.wait(LEGEND + ".join()") == "doubt"
    for name, path in list(aligned.paths.items())[:4]:
        search(browser, "recordings", name)
        browser.press("ArrowDown", "Enter")
        browser.wait(f"$('#viewer h2').textContent == '{name}'")
        browser.press("ArrowUp")
        for tier in textgrid.openTextgrid(path, includeEmptyIntervals=False).tiers:
            browser.press("Home")
            for start, end, label in tier.entries:
                shown = f"\u2068{label}\u2069: {start:.3f} to {end:.3f} s, confidence "
                assert browser.run(READOUT).startswith(shown)
                assert browser.run("document.activeElement.textContent") == label
                browser.press("ArrowRight")
            browser.press("ArrowDown")
        browser.press("Escape")
        assert browser.run("document.activeElement.cells[0].textContent") == name


def test_thousands_of_recordings_are_all_listed_searched_and_sorted(tmp_path, page, browser):
    names = [f"Zoë/take {n}" for n in range(3000)]
    results = {name: result((0, 1, "a", n / 3000)) for n, name in enumerate(names[1:], 1)}
    write_report(page, noise_corpus(tmp_path, names, 6), results)
    assert 15e6 < page.stat().st_size < 20e6
    browser.open(page)
    count = "$('#recordings .count').textContent"
    assert browser.run(count) == "the first 100 of 3,000 recordings"
    assert column(browser, "recordings", 0)[0] == "Zoë/take 0 (no result)"
    browser.run("$('#recordings .more').click()")
    assert column(browser, "recordings", 0)[1:] == names[1:200]
    browser.run("for (const _ of 'ab') $$('#recordings th button').at(-1).click()")
    assert column(browser, "recordings", 4)[0] == "100.0%"
    search(browser, "recordings", "zoe 2999")
    assert browser.run(count) == "1 found of 3,000 recordings"

    # Its audio did not fit into the page, so it is played from the file.
    browser.run(
        "const play = Audio.prototype.play; Audio.prototype.play = function () {"
        " return play.call(this).then(() => (window.played = this.duration)); }"
    )
    browser.press("ArrowDown", "Enter")
    browser.wait("$('.picture p').textContent.includes('from its file')")
    browser.press(" ")
    assert browser.wait("window.played") == 6


def test_a_long_recording_opens_at_its_doubtful_part_and_keys_go_beyond_it(tmp_path, page, browser):
    rows = [(n / 2, (n + 1) / 2, f"p{n}", 0.1 if n == 47 else 0.9) for n in range(60)]
    write_report(page, noise_corpus(tmp_path, ["long"], 30), {"long": result(*rows)})
    browser.open(page)
    browser.run(RECORD_PLAYING + "; $('#places tbody tr').click()")
    assert "23.500 to 24.000 s, confidence 0.10" in browser.wait(READOUT)
    browser.wait("document.activeElement.textContent == 'p47'")
    browser.press(" ")
    assert browser.wait("window.played") == [2, 0.5, 6]
    browser.press(*["ArrowLeft"] * 20)
    assert browser.run("document.activeElement.textContent") == "p27"


def test_a_place_with_no_label_near_it_opens_where_it_is(tmp_path, page, browser):
    results = {"long": result((0, 1, "a"))}
    comparisons = compare(noise_corpus(tmp_path, ["long"], 30).recordings, results)
    missed = Place("long", 20, 20, "", "2 word(s) missed or wrong", "ann")
    write_page(page, comparisons, results, Scores.of(comparisons, []), [missed])
    browser.open(page)
    browser.run("$('#places tbody tr').click()")
    browser.wait("document.activeElement.matches('.all, .tier button')")
    assert browser.run("$('.ticks span').textContent") == "18.00 s"


@pytest.mark.parametrize("width", [360, 1200])
def test_a_label_is_shown_whole_or_not_at_all(tmp_path, page, browser, width):
    times = np.cumsum(np.tile([0.02, 0.06, 0.1, 0.13, 0.25], 8)).tolist()
    rows = [(start, end, "ton") for start, end in pairwise(times)]
    write_report(page, noise_corpus(tmp_path, ["a"], 5), {"a": result(*rows)})
    browser.open(page, width)
    browser.wait(READOUT)
    labels = browser.run("""$$('.tier button').map((button) => {
      const range = new Range();
      range.selectNodeContents(button.firstChild);
      const parts = [range, button, $('#viewer .scroll')];
      const [text, box, frame] = parts.map((part) => part.getBoundingClientRect());
      const visible = getComputedStyle(button.firstChild).visibility == 'visible';
      return [visible, box.left <= text.left && text.right <= Math.min(box.right, frame.right)];
    })""")
    assert {tuple(label) for label in labels} - {(False, True)} == {(False, False), (True, True)}


@pytest.mark.parametrize(("need", "remark"), [("text", "worst"), ("audio", "least certain")])
def test_the_worst_speaker_is_marked(page, browser, need, remark):
    results = {}
    for one in read_corpus(DEMO, need="text").recordings[::10]:
        late, sure = (0.03, 0.6) if "voice10" in one.name else (0.01, 0.9)
        rows = one.annotation.tier("phones").intervals
        results[one.name] = result(*((a + late, b + late, label, sure) for a, b, label, _ in rows))
    corpus = read_corpus(DEMO, need=need)
    write_report(page, replace(corpus, recordings=corpus.recordings[::10]), results)
    browser.open(page)
    assert column(browser, "speakers", 0) == [f"voice10 ({remark})", "voice09", "voice11"]


def test_the_legend_holds_only_what_was_checked(page, browser):
    for need, expected in (("audio", []), ("text", ["wrong", "misplaced"])):
        corpus = read_corpus(DEMO / "voice09/voice09_01.flac", need=need)
        write_report(page, corpus, {"voice09_01": result((0.1, 0.5, "a"))})
        browser.open(page)
        browser.wait(READOUT)
        assert browser.run(LEGEND) == expected


def test_a_tone_darkens_its_own_place_in_the_spectrogram(tmp_path, page, browser):
    time = np.arange(8 * 44100) / 44100
    soundfile.write(tmp_path / "a.wav", np.sin(2 * np.pi * 2000 * time) * (time > 6.5) / 9, 44100)
    corpus = read_corpus(tmp_path / "a.wav", need="audio")
    write_report(page, corpus, {"a": result((6.5, 8, "a", 0.1))})
    browser.open(page)
    browser.wait("$('canvas').height == 128")
    pixels = browser.run("""btoa($('canvas').getContext('2d').getImageData(0, 0, 2400, 128).data
      .filter((_, n) => n % 4 == 0).reduce((all, grey) => all + String.fromCharCode(grey), ''))""")
    picture = np.frombuffer(base64.b64decode(pixels), np.uint8).reshape(128, 2400)
    assert picture.mean(axis=1).argmin() == 95  # three quarters down from 8 kHz
    assert 2 + np.flatnonzero(picture[95] < 128)[0] / 400 == pytest.approx(6.5, abs=0.005)


def test_in_a_narrow_browser_a_click_plays_the_phone_and_labels_stay_text(page, browser):
    corpus = read_corpus(DEMO / "voice09/voice09_01.flac", need="text")
    seconds = corpus.recordings[0].duration
    write_report(page, corpus, {"voice09_01": result((0.1, 0.5, "a"), (0.5, 0.75, MARKUP))})
    browser.open(page, 360)
    browser.wait(READOUT)
    browser.run(RECORD_PLAYING + "; $$('.tier button')[1].click()")
    assert browser.wait("window.played") == pytest.approx([0.5, 0.25, seconds], abs=1e-3)
    assert browser.run("document.activeElement.textContent") == MARKUP
    phone, frame = (
        browser.run(f"{part}.getBoundingClientRect().toJSON()")
        for part in ("document.activeElement", "$('canvas')")
    )
    assert (phone["x"] - frame["x"]) / frame["width"] == pytest.approx(0.5 / seconds, abs=0.005)
    assert browser.run("document.documentElement.scrollWidth") <= 360


def test_a_place_is_heard_on_its_speakers_channel(tmp_path):
    tones = np.sin(2 * np.pi * np.outer(np.arange(16000) / 16000, [300, 900])) / 2
    soundfile.write(path := tmp_path / "a.wav", tones, 16000)
    turns = Utterance("ann", 0, 1, channel=0), Utterance("bo", 0, 1, channel=1)
    corpus = Corpus(tmp_path, (Recording(path, "a", 1, 16000, turns, channels=2),))
    checks = [Check("a", name, 0, 1, "word", "x", 0.1, "doubtful") for name in ("bo", "ann")]
    write_report(page := tmp_path / "page.html", corpus, {"a": result((0, 1, "x"))}, checks)
    data, pitches = data_of(page), []
    for channel in data["channels"].values():
        flac = base64.b64decode(data["clips"]["0"][f"0/{channel}"][1])
        spectrum = np.abs(np.fft.rfft(soundfile.read(io.BytesIO(flac))[0]))
        pitches.append(np.flatnonzero(spectrum > spectrum.max() / 10).tolist())
    assert pitches == [[900], [300]]
