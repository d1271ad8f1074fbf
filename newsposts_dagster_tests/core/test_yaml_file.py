import pytest

from newsposts_dagster.config import load_config
from newsposts_dagster.core.errors import BadUsage

TEXT = "since: 2027-01-04\nsources:\n  - {name: Zürich’s, url: https://a.example/feed}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "newsposts.yaml").write_text(f"\n{TEXT}", encoding=encoding, newline="\r\n")
    assert [source.label for source in load_config(tmp_path).sources] == ["Zürich’s"]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (TEXT.encode("cp1252"), "line 3: .* save the file as UTF-8"),
        (TEXT.replace("  -", "\xa0 -").encode(), "line 3: holds a no-break space"),
        (TEXT.replace("since: ", "since:\xa0").encode(), "line 1: holds a no-break space"),
        (TEXT.replace("2027-01-04", "04/01/2027").encode(), "line 1: since: must be a date written year first"),
        (f"```yaml\n{TEXT}```".encode(), "line 1: .* remove the ``` lines"),
    ],
)
def test_a_config_that_cannot_be_read_gets_the_cause(tmp_path, saved, message):
    (tmp_path / "newsposts.yaml").write_bytes(saved)
    with pytest.raises(BadUsage, match=message):
        load_config(tmp_path)
