import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import phonokern
from phonokern.core.errors import FileError
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.evaluation.report.media import spectrogram
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.tasks.report import write_report
from phonokern.tasks.score import score

DEMO = Path(phonokern.__file__).parent / "demo_corpus" / "test"
MARKUP = '"><b>ʃ</b>&lt;'


def result(*rows):
    return Annotation((Tier("phones", tuple(Interval(*row) for row in rows)),), rows[-1][1])


def names_shown(page):
    return re.findall(r"<h3>(.*)</h3>", page.read_text(encoding="utf-8"))


def test_without_a_reference_the_least_certain_come_first(tmp_path):
    corpus = read_corpus(DEMO / "voice09", need="audio")
    sure = dict(zip((one.name for one in corpus.recordings), [0.9, 0.2, 0.6], strict=False))
    write_report(tmp_path / "r.html", corpus, {n: result((0, 1, "a", c)) for n, c in sure.items()})
    assert names_shown(tmp_path / "r.html") == sorted(sure, key=sure.get)


def test_with_a_reference_the_worst_comes_first(tmp_path):
    corpus = read_corpus(DEMO / "voice09", need="text")
    results = {one.name: one.annotation for one in corpus.recordings}
    results["voice09_07"] = result((0, 1, "a"))
    write_report(tmp_path / "r.html", corpus, results)
    assert names_shown(tmp_path / "r.html")[0] == "voice09_07"


def test_score_shows_results_for_recordings_that_have_no_labels(tmp_path):
    shutil.copy(DEMO / "voice09/voice09_01.flac", tmp_path)
    scores = score(tmp_path, DEMO, tmp_path / "r.html")
    assert (scores.overall.measures(), names_shown(tmp_path / "r.html")) == ({}, ["voice09_01"])


def test_a_page_of_the_users_is_not_overwritten(tmp_path):
    (tmp_path / "r.html").write_text("mine")
    with pytest.raises(FileError, match="not be overwritten"):
        score(DEMO, DEMO, tmp_path / "r.html")


def test_a_long_recording_shows_its_doubtful_part_and_the_page_stays_under_20_mb(tmp_path):
    path, label = tmp_path / "noise.wav", '"' * 500
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 16000 * 30), 16000)
    rows = [Interval(n / 50, (n + 1) / 50, label, 0.1 if n > 1100 else 0.9) for n in range(1500)]
    long = Annotation((Tier("words", tuple(rows)), Tier("phones", tuple(rows))), 30)
    first = Recording(path, "", 30, 16000, (Utterance("ann", 0, 30),))
    corpus = Corpus(tmp_path, tuple(replace(first, name=f"{n}{label}") for n in range(20)))
    write_report(tmp_path / "r.html", corpus, {one.name: long for one in corpus.recordings})
    page = (tmp_path / "r.html").read_bytes()
    assert len(page) < 20e6
    assert float(re.search(rb'data-start="(.*?)"', page)[1]) > 21


def test_a_tone_darkens_its_own_place_in_the_spectrogram():
    time = np.arange(16000) / 16000
    picture = spectrogram(np.sin(2 * np.pi * 2000 * time) * (time > 0.5))
    assert picture.mean(axis=1).argmin() == 96  # three quarters down from 8 kHz
    assert np.flatnonzero(picture[96] < 128)[0] / picture.shape[1] == pytest.approx(0.5, abs=0.005)


@pytest.fixture
def browser(tmp_path):
    """Calls a DevTools method on a page of headless Chromium, and keeps the events."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    launch = (
        'exec chromium --headless --no-sandbox --remote-debugging-pipe --user-data-dir="$0" '
        '--host-resolver-rules="MAP * ~NOTFOUND" 3<&0 4>&1 >/dev/null 2>&1'
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", launch, tmp_path / "profile"], **pipes) as process:
        session = {}

        def call(method, until=None, **params):
            request = {"id": 1, "method": method, "params": params, **session}
            process.stdin.write(json.dumps(request).encode() + b"\0")
            process.stdin.flush()
            while True:
                message = json.loads(b"".join(iter(lambda: process.stdout.read(1) or b"\0", b"\0")))
                call.events.append(message)
                if message.get("method") == until:
                    return message.get("result")

        call.events = []
        try:
            target = call("Target.createTarget", url="about:blank")
            session |= call("Target.attachToTarget", flatten=True, **target)
            yield call
        finally:
            process.terminate()


CLICK_AND_LOOK = """new Promise((resolve) => {
  const phone = document.querySelectorAll(".tier button")[1];
  const box = phone.getBoundingClientRect();
  const picture = document.querySelector(".picture img");
  const frame = picture.getBoundingClientRect();
  AudioBufferSourceNode.prototype.start = function (_, from, length) {
    resolve({
      played: [from, length, this.buffer.duration],
      label: phone.textContent,
      place: (box.left - frame.left) / frame.width,
      drawn: picture.naturalWidth > 0,
      overflow: document.documentElement.scrollWidth > document.documentElement.clientWidth,
    });
  };
  phone.click();
  setTimeout(resolve, 20000);
})"""


def test_in_a_narrow_browser_a_click_plays_the_phone_and_nothing_is_fetched(tmp_path, browser):
    corpus = read_corpus(DEMO / "voice09/voice09_01.flac", need="text")
    page, seconds = tmp_path / "r.html", corpus.recordings[0].duration
    write_report(page, corpus, {"voice09_01": result((0.1, 0.5, "a"), (0.5, 0.75, MARKUP))})
    for domain in ("Page", "Network", "Log", "Runtime"):
        browser(f"{domain}.enable")
    browser(
        "Emulation.setDeviceMetricsOverride",
        width=360,
        height=700,
        deviceScaleFactor=1,
        mobile=False,
    )
    browser("Page.navigate", until="Page.loadEventFired", url=page.as_uri())
    options = {"awaitPromise": True, "returnByValue": True, "userGesture": True}
    seen = browser("Runtime.evaluate", expression=CLICK_AND_LOOK, **options)["result"]["value"]
    assert seen.pop("played") == pytest.approx([0.5, 0.25, seconds], abs=1e-3)
    assert seen.pop("place") == pytest.approx(0.5 / seconds, abs=0.005)
    assert seen == {"label": MARKUP, "drawn": True, "overflow": False}
    methods = [event.get("method") for event in browser.events]
    assert not {"Log.entryAdded", "Runtime.exceptionThrown"} & set(methods)
    requests = [
        e["params"]["request"]["url"] for e in browser.events if "request" in e.get("params", ())
    ]
    assert {url.partition(":")[0] for url in requests} == {"file", "data"}
