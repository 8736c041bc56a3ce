import pytest

from headroom.proxy.interceptors.base import INTERCEPTORS, reset_interceptor_failure_counts


@pytest.fixture(autouse=True)
def empty_registry():
    yield
    INTERCEPTORS.clear()
    reset_interceptor_failure_counts()
