import re
import shutil

import pytest

from newsposts_dagster.config import load_config
from newsposts_dagster_tests.newsroom import REPOSITORY


@pytest.mark.parametrize("example", sorted((REPOSITORY / "examples").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_example_is_a_valid_config_that_has_work_to_do(example, tmp_path):
    shutil.copy(example, tmp_path / "newsposts.yaml")
    names = re.findall(r"\$\{(\w+)\}", example.read_text())
    (tmp_path / ".env").write_text("".join(f"{name}=example-value-of-{name}\n" for name in names))
    config = load_config(tmp_path)
    assert (config.channels and config.editors) or config.digest
