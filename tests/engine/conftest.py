import pytest


@pytest.fixture(params=[False, True], ids=["numpy", "compiled"])
def compiled(request):
    """Runs a test on both of the engine's paths."""
    return request.param
