import pytest
from hypothesis import settings

from lab.machine import Machine

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`gpu` tests skip with cudadoctor's own diagnosis; --cuda-require makes that a failure."""
    for item in items:
        if item.get_closest_marker("gpu") and not item.get_closest_marker("cuda"):
            item.add_marker(pytest.mark.cuda(profile="simt"))
