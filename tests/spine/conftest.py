import pytest
from workbench import PIXELS, write_patients

import foldwise


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A data folder, and the finished run on it. Tests must change neither."""
    folder = tmp_path_factory.mktemp("study")
    write_patients(folder / "data", patients=40)
    return folder / "data", foldwise.run(folder / "data", out=folder / "run", group_pattern=r"^p\d+", **PIXELS)
