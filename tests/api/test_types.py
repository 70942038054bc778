import pytest

from tests.support.fuzz import fuzz


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("rules/", '{"pattern": "a", "relative_floor": true}', "relative_floor"),
        ("rules/", '{"pattern": "a", "relative_floor": NaN}', "relative_floor"),
        ("rules/", '{"pattern": "a", "absolute_floor": 1e999}', "absolute_floor"),
        ("rules/", '{"pattern": "a", "absolute_floor": 1' + "0" * 400 + "}", "absolute_floor"),
        ("rules/", '{"pattern": "a", "relative_floor": "0.1"}', "relative_floor"),
        ("rules/", '{"pattern": 5}', "pattern"),
        ("rules/", '{"pattern": "a", "mute": "yes"}', "mute"),
        ("rules/", '{"pattern": "a", "expires_at": 5}', "expires_at"),
        ("rules/", "[]", "body"),
        ("rules/", "null", "body"),
        ("exclusions/", '{"run_ids": [1, true]}', "run_ids[1]"),
        ("schedules/", '{"name": "a", "suites": "cast"}', "suites"),
        ("schedules/", '{"name": "a", "suites": ["cast"], "subject": []}', "subject"),
        ("tokens/", '{"scope": ["read"]}', "scope"),
        ("tokens/", '{"scope": "read", "name": 1}', "name"),
        ("", '{"public": 1}', "public"),
        ("", '{"keep_logs_days": 1.5}', "keep_logs_days"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_value_of_the_wrong_type_is_refused_by_name(api, path, body, field):
    response = api.request("POST" if path else "PATCH", path, body)
    assert (response.status_code, response.json()["field"]) == (400, field)


def test_generated_requests_get_only_answers_that_the_schema_gives(service):
    assert fuzz(service, "--seed=1", "--phases=fuzzing", "--max-examples=2") == 0
