from phonokern.evaluation.confusion import NOTHING, Confusions

CONFUSIONS = Confusions.of([("b", "p"), ("b", "p"), ("b", "b"), ("a", NOTHING), ("p", "p")])


def test_rows_are_reference_labels_and_columns_found_ones():
    assert CONFUSIONS.matrix(["b", "p"]).tolist() == [[1, 2], [0, 1]]


def test_labels_can_be_cut_to_the_most_frequent():
    assert CONFUSIONS.labels() == ["a", "b", "p"]
    assert CONFUSIONS.labels(2) == ["b", "p"]


def test_errors_come_commonest_first_without_the_matches():
    assert CONFUSIONS.commonest_errors(5) == [("b", "p", 2), ("a", NOTHING, 1)]
