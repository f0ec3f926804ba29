"""Speaker adaptation without a transcript, from a first pass of phone recognition."""

from collections.abc import Sequence

from phonokern.acoustic.scorer import Scorer
from phonokern.corpus.records import Corpus, Recording
from phonokern.search.graph import Expander
from phonokern.search.recognizer import FIRST_PRUNING, Language
from phonokern.tasks.model import SpeechModel
from phonokern.tasks.profiles import Profile, speaker_profiles
from phonokern.tasks.recognize import _Pass


def recognition_profiles(
    model: SpeechModel, corpus: Corpus, wanted: Sequence[Recording]
) -> dict[str, Profile]:
    system, language = model.system, Language.of_phones(model.phones, model.phone_ngrams)
    graph = Expander(system.hmm)(language.phones, all_states=True)
    first = _Pass(Scorer(system.hmm, system.unadapted), language, graph, FIRST_PRUNING)
    return speaker_profiles(corpus, wanted, model.settings, system, system.hmm, first.label)
