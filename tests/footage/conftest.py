import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def footage():
    folder = Path(os.environ.get("ADHEED_FOOTAGE", ""))
    if not (folder / "labels.csv").exists():
        pytest.fail("these tests need real footage: make test-footage FOOTAGE=FOLDER")
    return folder
