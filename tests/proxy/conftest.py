import pytest

from headroom.proxy.interceptors.base import INTERCEPTORS, reset_interceptor_failure_counts
from tests.rig.fixtures import store  # noqa: F401


@pytest.fixture(autouse=True)
def empty_registry():
    yield
    INTERCEPTORS.clear()
    reset_interceptor_failure_counts()
