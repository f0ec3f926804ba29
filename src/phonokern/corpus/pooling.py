"""Long recordings that share a speaker's name, and may yet be of different people."""

import re
from collections import defaultdict

from phonokern.core.progress import log
from phonokern.corpus.records import LONGEST_SENTENCE, Corpus
from phonokern.corpus.walk import absolute, composed_name

# What transcripts call whoever is being interviewed. The interviewer is usually one person.
_ROLE = re.compile(
    r"(?:[abprs]|par|resp?|participant|interviewee|respondent|informant|consultant|subject|speaker)"
    r"(?:[ _]?0?[012]|[ _][ab])?",
    re.IGNORECASE,
)
_MOST_NAMED = 3  # recordings


def warn_of_pooling(corpus: Corpus) -> None:
    """Say which long recordings of the `corpus` are one speaker's only by a guess.

    They lie in the corpus's own folder or its only one, or have a tier such as `Participant`.
    """
    folders = {absolute(one.path).parent for one in corpus.recordings}
    by_folder, by_role = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for one in corpus.recordings:
        folder = absolute(one.path).parent
        for speaker in one.speakers if one.duration > LONGEST_SENTENCE else ():
            if speaker != composed_name(folder.name):
                by_role[speaker] += [one.name] * bool(_ROLE.fullmatch(speaker))
            elif len(folders) == 1 or folder == absolute(corpus.root):
                by_folder[speaker].append(one.name)
    for found, cause, advice in (
        (by_folder, "they share a folder", "give each person a folder"),
        (by_role, "each has that name", "put each person's own name in the transcripts or tiers"),
    ):
        for speaker, names in found.items():
            if len(names) > 1:
                listed = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
                log.warning(
                    f"{len(names):,} long recordings ({listed}) were taken for one speaker, "
                    f"{speaker}, as {cause}; if they are of different people, {advice}, or their "
                    "vowels are normalised and plotted together"
                )
