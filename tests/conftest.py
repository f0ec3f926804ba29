import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A background job starts with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The real corpora, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def encoder():
    """The default pretrained encoder, which is downloaded once."""
    from phonokern.frontend.encoder.front_end import EncoderFrontEnd
    from phonokern.frontend.encoder.weights import EncoderUnavailableError

    try:
        return EncoderFrontEnd.named()
    except EncoderUnavailableError as error:
        pytest.skip(f"needs the pretrained encoder: {error}")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The result of `phonokern demo demo`, in a folder of its own."""
    import phonokern

    return phonokern.demo(tmp_path_factory.mktemp("work") / "demo")
