import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets, which the project does not ship."""
    folder = os.environ.get("GMBL_REFERENCE_DATA")
    if not folder:
        pytest.skip("GMBL_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def datafiles():
    return Path(__file__).parents[1] / "datafiles"


@pytest.fixture(scope="session")
def plant(tmp_path_factory):
    """A tuned model; the folder with its plant.csv, plant.json and plant.gmbl; and its rows."""
    from tests.plant import searched

    return searched(tmp_path_factory.mktemp("plant"))
