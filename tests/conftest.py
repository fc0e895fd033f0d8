import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables and simulated problems that can't ship with the project."""
    folder = os.environ.get("SHRINKWISE_SHARED")
    if not folder:
        pytest.skip("set SHRINKWISE_SHARED to the folder that holds data/ and scenarios.py")
    return Path(folder)
