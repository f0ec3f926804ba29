"""Foldings of TIMIT's 61 labels: Lee and Hon's 39 classes and the thesis's 38."""

SILENCE = "sil"
ELEVEN = ("aa", "ae", "ay", "eh", "ey", "ih", "ix", "iy", "n", "s", "z")  # of the thesis's tests

_SILENT = frozenset(["h#", "pau", "epi", "sil", "", "bcl", "dcl", "gcl", "pcl", "tcl", "kcl"])
_GROUPS_39 = "aa_ao ah_ax_ax-h er_axr hh_hv ih_ix l_el m_em n_en_nx ng_eng sh_zh uw_ux"
_FOLD_39 = {
    label: group.split("_")[0] for group in _GROUPS_39.split() for label in group.split("_")
}
_JOINED_38 = "aa_ao ah_ax el_l em_m en_n eng_ng ih_ix sh_zh uw_ux"
_FOLD_38 = {label: group for group in _JOINED_38.split() for label in group.split("_")} | {
    "ax-h": "ah_ax",
    "axr": "er",
    "hh": "hv",
    "nx": "en_n",
}


def fold_39(label: str) -> str | None:
    """Fold a label to Lee and Hon's 39 classes, on which TIMIT results are scored.

    Parameters
    ----------
    label : str
        One of TIMIT's 61 labels, in lower case. Unknown labels are returned as they are.

    Returns
    -------
    str or None
        The class; None for the glottal stop, which is not scored.
    """
    return None if label == "q" else SILENCE if label in _SILENT else _FOLD_39.get(label, label)


def fold_38(label: str) -> str | None:
    """Fold a label to the thesis's 38 classes.

    Parameters
    ----------
    label : str
        One of TIMIT's 61 labels, in lower case. Unknown labels are returned as they are.

    Returns
    -------
    str or None
        The class; None for silences, closures and the glottal stop.
    """
    return None if label == "q" or label in _SILENT else _FOLD_38.get(label, label)
