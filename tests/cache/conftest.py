from tests.rig.fixtures import store  # noqa: F401
