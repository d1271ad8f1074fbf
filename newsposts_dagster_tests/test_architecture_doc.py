import re

from newsposts_dagster_tests.newsroom import REPOSITORY
from newsposts_dagster_tests.table_writes import PACKAGE

TEXT = (REPOSITORY / "docs/architecture.md").read_text()


def test_every_file_and_folder_that_it_names_exists():
    files = [*PACKAGE.rglob("*.py"), *REPOSITORY.glob("newsposts_dagster_tests/**/*.py"), *REPOSITORY.glob("docs/*.py")]
    paths = "\n".join(map(str, [*files, *REPOSITORY.glob("sql/*")]))
    named = re.findall(r"`([a-z_0-9/]+(?:\.py|/))`", TEXT)
    assert named and [name for name in named if f"/{name}" not in paths] == []


def test_it_lists_every_top_level_folder():
    assert [init.parent.name for init in PACKAGE.glob("*/__init__.py") if f"`{init.parent.name}/`" not in TEXT] == []
