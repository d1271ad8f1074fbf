from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from newsposts_dagster.core.errors import Refused
from newsposts_dagster.ingest.manual.clip_sheet import read_clip_sheet
from newsposts_dagster.ingest.manual.sheet_time import parse_sheet_time

BERLIN = ZoneInfo("Europe/Berlin")
MARCH = datetime(2027, 3, 14, 18, 30, tzinfo=BERLIN)


@pytest.mark.parametrize(
    "content",
    [
        'file,title,my_tube at\na.mp4,"Café, früh",2027-03-14 18:30\n'.encode(),
        "\ufeffSpring;;\r\n;;\r\nFILE;Title ;My-Tube Time\r\n;;\r\na.mp4;Café, früh;14.03.2027 18:30\r\n".encode(),
        "Title\tFile name\tmy_tube date\tmy_tube time\nCafé, früh\ta.mp4\t3/14/2027\t6:30 PM".encode("utf-16"),
        "sep=;\nfile;title;my_tube\na.mp4;Café, früh;14 March 2027 18:30".encode("cp1252"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "f.csv").write_bytes(content)
    [offer] = read_clip_sheet(tmp_path / "f.csv", ["my_tube"], BERLIN).offers
    assert (offer.file, offer.title, offer.faults) == (tmp_path / "a.mp4", "Café, früh", ())
    assert offer.plan.times == {"my_tube": MARCH}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.mp4,One", "no row names the columns"),
        ("file,title", "no row below"),
        ("file,title,captoin\na,b,c", 'did you mean "caption"'),
        ("file,title,youtube at\na,b,c", "names no field or channel"),
        ("file,title,at,time\na,b,c,d", "mean the same"),
        ('file,title\na,"b\nc,d\n', "line 2: a quotation mark"),
    ],
)
def test_a_sheet_that_would_be_misread_is_refused(tmp_path, content, message):
    (tmp_path / "f.csv").write_text(content)
    with pytest.raises(Refused, match=message):
        read_clip_sheet(tmp_path / "f.csv", ["tube"], BERLIN)


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-14T17:30Z",
        "2027/3/14 18:30:00",
        "14/03/27 18:30",
        "Sunday, March 14th, 2027 at 6:30pm",
        "14-Mar-27 18:30",
    ],
)
def test_a_time_with_one_reading_is_taken(text):
    assert parse_sheet_time(text, BERLIN) == MARCH


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2027 10:00", "2 January 2027 or 1 February 2027"),
        ("2027-10-31 02:30", "the clocks change"),
        ("2027-03-28 02:30", "the clocks change"),
        ("2027-03-14", "no time of day"),
        ("18:30", "not a date"),
        ("46460.77", "not a date"),
        ("2027-02-30 10:00", "not a date"),
        ("2027-03-14 18:30 PM", "not a date"),
    ],
)
def test_any_other_time_is_refused_by_name(text, message):
    with pytest.raises(ValueError, match=f'"{text}".*{message}'):
        parse_sheet_time(text, BERLIN)
