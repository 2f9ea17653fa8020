import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits it as ignored


@pytest.fixture(autouse=True, scope="session")
def private_runs(tmp_path_factory):
    """Saved runs start empty. Environments stay in the usual cache, since they are slow to build."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAKBOOK_RUNS", str(tmp_path_factory.mktemp("runs")))
        patch.delenv("VIRTUAL_ENV", raising=False)
        patch.delenv("CONDA_PREFIX", raising=False)
        yield
