"""Our results in the user's own ELAN document, read back by pympi."""

from xml.etree import ElementTree

import pympi
import pytest
from recordings import annotation, put, put_audio, rows

from phonokern import read_corpus, read_labels
from phonokern.corpus.user_tiers import filled
from phonokern.formats.records import Annotation, Interval
from phonokern.tasks.results import ResultFolder

RESULT = annotation(
    {
        "A - words": [(0.1, 0.4, "hello"), (0.4, 0.9, "world")],
        "B - words": [(2.1, 2.5, "yes"), (2.5, 2.9, "sir")],
    },
    5,
)


@pytest.fixture
def session(tmp_path):
    """Toolbox's tiers for two speakers. B's is the first, and A has one untranscribed stretch."""
    eaf = pympi.Eaf(author="Jo")
    eaf.remove_tier("default")
    eaf.add_linked_file("file:///C:/field work/day 1.wav", "./day 1.wav", "audio/x-wav")
    eaf.add_language("fra")
    eaf.add_controlled_vocabulary("genres")
    eaf.add_cv_entry("genres", "c1", [("story", "fra", "")])
    eaf.add_linguistic_type("free", "Symbolic_Association", timealignable=False)
    said = {"B": [(2000, 3000, "yes sir")], "A": [(0, 1000, "hello world"), (3000, 4000, "")]}
    for code, turns in said.items():
        eaf.add_tier(f"ref@{code}", part=f"Person {code}", ann="Jo")
        for kind in ("tx", "ft"):
            eaf.add_tier(f"{kind}@{code}", "free", f"ref@{code}", part=f"Person {code}")
        for start, end, text in turns:
            eaf.add_annotation(f"ref@{code}", start, end, f"day.{start}")
            eaf.add_ref_annotation(f"tx@{code}", f"ref@{code}", start + 1, text)
            eaf.add_ref_annotation(f"ft@{code}", f"ref@{code}", start + 1, "en français")
    audio = put_audio(tmp_path / "field work" / "day 1.wav", 5)
    eaf.to_file(str(audio.with_suffix(".eaf")))
    return audio


def written(audio, result, need="text"):
    corpus = read_corpus(audio, need=need)
    (recording,) = corpus.recordings
    folder = ResultFolder(audio.parents[1] / "out", corpus, "eaf")
    return folder.write(recording, result(recording) if callable(result) else result)


def elements(path):
    root = ElementTree.parse(path).getroot()
    return {(e.tag, *sorted(e.attrib.items()), (e.text or "").strip()) for e in root.iter()}


def test_the_result_is_the_users_document_with_our_tiers_under_their_speakers(session):
    path = written(session, RESULT)
    changed = {element[0] for element in elements(session.with_suffix(".eaf")) - elements(path)}
    assert changed == {"MEDIA_DESCRIPTOR"}
    eaf = pympi.Eaf(str(path))
    (media,) = eaf.media_descriptors
    assert media["MEDIA_URL"] == "file:///C:/field work/day 1.wav"
    assert media["RELATIVE_MEDIA_URL"] == "../field work/day 1.wav"
    for code in "AB":
        ours = eaf.get_parameters_for_tier(f"{code} - words")
        assert (ours["PARENT_REF"], ours["PARTICIPANT"]) == (f"ref@{code}", f"Person {code}")
        assert eaf.linguistic_types[ours["LINGUISTIC_TYPE_REF"]]["CONSTRAINTS"] == "Included_In"
    assert eaf.get_annotation_data_for_tier("B - words") == [
        (2100, 2500, "yes"),
        (2500, 2900, "sir"),
    ]
    assert list(eaf.timeslots.values()) == sorted(eaf.timeslots.values())
    root = ElementTree.parse(path).getroot()
    names = [e.get("ANNOTATION_ID") for e in root.iter() if e.get("ANNOTATION_ID")]
    assert len(set(names)) == len(names)


def test_speakers_keep_the_documents_order_and_no_text_reaches_recognition(session):
    (recording,) = read_corpus(session, need="audio").recordings
    assert recording.speakers == ("B", "A")
    assert [(u.speaker, u.start, u.end, u.text) for u in recording.utterances] == [
        ("A", 0, 1, None),
        ("B", 2, 3, None),
        ("A", 3, 4, None),
    ]


def test_drafts_fill_empty_annotations_and_new_ones_get_a_parent(session):
    def drafts(recording):
        new = [Interval(3, 4, "draft"), Interval(4.2, 4.8, "more"), Interval(0.5, 1.5, "clash")]
        return Annotation((filled(recording.annotation.tier("tx@A"), new),), 5)

    path = written(session, drafts, "audio")
    found = [row[:3] for row in pympi.Eaf(str(path)).get_annotation_data_for_tier("tx@A")]
    assert found == [(0, 1000, "hello world"), (3000, 4000, "draft"), (4200, 4800, "more")]
    read = read_labels(path)
    assert rows(read.tier("ref@A").blanks) == [(4.2, 4.8, "")]
    assert rows(read.tier("tx@A (overlap)").intervals) == [(0.5, 1.5, "clash")]


def test_a_media_offset_is_kept_and_counted_in_our_times(session):
    eaf = session.with_suffix(".eaf")
    put(eaf, eaf.read_text().replace("MIME_TYPE=", 'TIME_ORIGIN="500" MIME_TYPE='))
    path = written(session, annotation({"A - words": [(0.6, 1.4, "hello")]}))
    assert pympi.Eaf(str(path)).get_annotation_data_for_tier("A - words") == [(100, 900, "hello")]
    assert rows(read_labels(path).tier("A - words").intervals) == [(0.6, 1.4, "hello")]


def test_a_result_that_is_aligned_again_keeps_the_earlier_tiers_apart(session):
    put(session.with_suffix(".eaf"), written(session, RESULT).read_bytes())
    read = read_labels(written(session, annotation({"A - words": [(0.2, 0.9, "hello")]})))
    assert rows(read.tier("A - words").intervals) == [(0.2, 0.9, "hello")]
    assert read.tier("A - words (original)").intervals == RESULT.tiers[0].intervals


def test_a_new_document_links_its_audio_by_plain_paths(tmp_path):
    audio = put_audio(tmp_path / "mon café" / "a 1.wav")
    put(audio.with_suffix(".txt"), "hello")
    path = written(audio, annotation({"words": [(0, 1, "hello")]}))
    (media,) = pympi.Eaf(str(path)).media_descriptors
    assert media["MEDIA_URL"] == "file:///" + audio.as_posix().lstrip("/")
    assert media["RELATIVE_MEDIA_URL"] == "../mon café/a 1.wav"
