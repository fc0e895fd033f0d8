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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


def _fail_if_skipped(report):
    """Where everything has been installed, a skipped test is a hole in the checks."""
    if report.skipped and os.environ.get("SHRINKWISE_SKIP_NOTHING"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
