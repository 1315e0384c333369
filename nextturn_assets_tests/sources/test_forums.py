"""Forum formats, times, and which files count as read."""

import time
import zipfile
from datetime import UTC, datetime

import pytest

from benchmarks import layouts
from nextturn_assets.sources.fields import ForumReading
from nextturn_assets.sources.forums.reading import files_read
from nextturn_assets.sources.times import seconds
from nextturn_assets_tests.sources.support import json_lines_of, raw_entry, read, refusal, write, write_zip
from nextturn_assets_tests.support import SAMPLE_FORUM, crowd

NOON = datetime(2025, 3, 6, 12, tzinfo=UTC).timestamp()
CREDENTIALS = '{"type": "service_account", "private_key": "invented"}'


@pytest.fixture(params=["UTC", "EST5EDT", "CET-1CEST"])
def machine_zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


HOURS_AHEAD = {
    "Thu Mar 06 2025 12:00:00 GMT+0200": 2,
    "Thu Mar 06 2025 12:00:00 GMT-0330 (Newfoundland Standard Time)": -3.5,
    "Thu, 06 Mar 2025 12:00:00 -0500 (EST)": -5,
    "Thu, 06 Mar 2025 12:00:00 EST": -5,
    "Thu Mar  6 12:00:00 pdt 2025": -7,
    "Thu Mar 06 12:00:00 +0100 2025": 1,
    "6 March 2025 12:00 PM UTC+2": 2,
    "6 March 2025 12:00 UT": 0,
    "6 March 2025 12:00 GMT": 0,
    "2025-03-06 12:00:00 +0100 CET": 1,
    "2025-03-06 12:00:00 UTC": 0,
    "2025-03-06T12:00:00Z": 0,
    "06-MAR-2025 12:00": 0,
    "March 6th, 2025 at 12:00 pm": 0,
}


def test_zones_are_read_alike_on_any_machine(machine_zone):
    assert {text: (NOON - seconds(text)) / 3600 for text in HOURS_AHEAD} == HOURS_AHEAD
    for zone in ("CET", "IST", "cest", "Europe/Paris", "EST-5", "(CET)"):
        with pytest.raises(ValueError, match="is unclear"):
            seconds(f"6 March 2025 12:00:00 {zone}")


def test_an_unclear_time_is_named_with_its_line_and_cause(tmp_path):
    rows = crowd()
    rows[3]["time"] = "2025-03-06 12:00:00 IST"
    message = refusal(layouts.write_records(tmp_path / "a.csv", rows), forum=True)
    assert "a.csv, line 5" in message and "the zone IST is not" in message
    path = layouts.write_records(tmp_path / "a.csv", [row | {"time": "01/02/2024"} for row in rows])
    assert refusal(path, forum=True).startswith("a.csv, line 2: the time '01/02/2024' is unclear (day and month")


@pytest.mark.parametrize("name", ["RC.jsonl", "RC.csv"])
def test_a_pushshift_parent_that_is_a_number_stands_for_its_base_36_form(tmp_path, name):
    parents = {"t1_j72b5yy": int("j72b5yy", 36), "t1_100": int("100", 36), "t1_abc": "t1_abc"}
    given = [*parents.values(), None, int("zyw8x9", 36)]
    common = {"author": "ann", "created_utc": 1, "body": "Yes.", "link_id": "t3_zyw8x9"}
    rows = [common | {"id": f"c{n}", "parent_id": parent} for n, parent in enumerate(given)]
    found = read(layouts.write_records(tmp_path / name, rows), forum=True).rows
    assert [row["parent"] for row in found] == [*parents, "t3_zyw8x9", "t3_zyw8x9"]


def corpus():
    return {f"corpus/{file.name}": file.read_bytes() for file in SAMPLE_FORUM.iterdir()}


@pytest.mark.parametrize("members", [corpus, lambda: {"posts.jsonl": json_lines_of(crowd())}])
@pytest.mark.parametrize("secret", ["credentials.json", "corpus/credentials.json", "corpus/.env"])
def test_only_files_that_were_read_as_data_are_passed_on(tmp_path, members, secret):
    for name, content in (members() | {secret: CREDENTIALS}).items():
        write(tmp_path / "folder" / name, content)
    assert set(files_read(raw_entry(tmp_path / "folder"), ForumReading(), tmp_path)) == set(members())

    archive = write_zip(tmp_path / "a.zip", members() | {secret: CREDENTIALS})
    ((name, copy),) = files_read(raw_entry(archive), ForumReading(), tmp_path).items()
    assert name == "a.zip" and set(zipfile.ZipFile(copy).namelist()) == set(members())
    assert read(copy, forum=True).rows == read(archive, forum=True).rows


def test_a_published_corpus_is_passed_on_byte_for_byte(tmp_path):
    side = dict.fromkeys(("corpus/users.json", "corpus/index.json", "__MACOSX/corpus/._users.json"), "{}")
    archive = write_zip(tmp_path / "a.zip", corpus() | side | {"__MACOSX/._corpus": "x"})
    assert files_read(raw_entry(archive), ForumReading(), tmp_path) == {"a.zip": archive}
