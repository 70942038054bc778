from datetime import UTC, datetime

import pytest

from perfdb.measure.errors import InvalidInput
from perfdb.results.date_spans import read_span

NOW = datetime(2026, 2, 11, 15, tzinfo=UTC)


def days(text):
    span = read_span(text, NOW, "before")
    return span and tuple(f"{moment:%Y-%m-%d %H:%M}" for moment in span)


@pytest.mark.parametrize(
    "text",
    [
        *("2025-12-24", "2025/12/24", "2025.12.24", "20251224", "24.12.2025", "12/24/2025"),
        *("24 Dec 2025", "December 24th, 2025", "dec 24", "7 weeks ago", "49.days.ago"),
    ],
)
def test_a_day_is_read_in_its_usual_spellings(text):
    assert days(text) == ("2025-12-24 00:00", "2025-12-24 23:59")


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("yesterday", "2026-02-10 00:00", "2026-02-10 23:59"),
        ("last week", "2026-02-02 00:00", "2026-02-08 23:59"),
        ("2024-02", "2024-02-01 00:00", "2024-02-29 23:59"),
        ("November 2025", "2025-11-01 00:00", "2025-11-30 23:59"),
        ("Q4", "2025-10-01 00:00", "2025-12-31 23:59"),
        ("2025-Q2", "2025-04-01 00:00", "2025-06-30 23:59"),
        ("2025-12-24T10:00:00 02:00", "2025-12-24 08:00", "2025-12-24 08:00"),
        ("24 Dec 2025 3:30 pm", "2025-12-24 15:30", "2025-12-24 15:30"),
    ],
)
def test_a_span_is_as_long_as_its_spelling_says(text, start, end):
    assert days(text) == (start, end)


@pytest.mark.parametrize(
    "text",
    ["1.2.3", "42", "v1.0", "2025-13-45", "decode", "9999 years ago", "1 Dec 2025 10:00 XYZ"],
)
def test_other_text_is_no_date(text):
    assert days(text) is None


def test_a_day_that_could_be_two_names_both():
    with pytest.raises(InvalidInput, match="2025-03-04 or 2025-04-03"):
        days("03/04/2025")
