import os
from pathlib import Path

import pytest

from deploy.containers import DEBIAN_13, run
from harness import ROOT


@pytest.fixture(scope="module")
def clone(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A fresh clone of HEAD."""
    assert os.environ.get("BASE_IMAGE") == DEBIAN_13, "run scripts/test-deploy"
    folder = tmp_path_factory.mktemp("clone") / "weir"
    run("git", "clone", "--quiet", ROOT.as_uri(), folder)
    return folder
