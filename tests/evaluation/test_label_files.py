from phonokern.evaluation.label_files import find_label_files, match_names


def test_either_side_may_lack_leading_folders():
    assert match_names(["one", "x/bob/two"], ["out/ann/one", "bob/two"]) == {
        "one": "out/ann/one",
        "x/bob/two": "bob/two",
    }


def test_a_name_that_could_mean_two_recordings_matches_neither():
    assert match_names(["ann/one", "bob/one"], ["one"]) == {}
    assert match_names(["one"], ["ann/one", "bob/one"]) == {}


def test_accents_match_however_the_file_system_composed_them():
    assert match_names(["zo\u00eb"], ["zoe\u0308"]) == {"zo\u00eb": "zoe\u0308"}


def test_system_folders_hold_no_results(tmp_path):
    for folder in ("ana", "$RECYCLE.BIN", "@eaDir", "__MACOSX", ".hidden"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "one.txt").write_text("hello")
    assert list(find_label_files(tmp_path, [])) == ["ana/one"]
