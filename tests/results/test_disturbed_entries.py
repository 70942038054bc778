from tests.support.runs import noisy, run


def marked(value):
    return {"bench": {"wall_time": value, "disturbed": True}}


def verdict(api, values):
    candidate = api.post_run(run(99, values, branch="work", base="c20"))
    return api.get(f"runs/{candidate['id']}/comparison/")["verdict"]


def test_a_disturbed_slowdown_is_in_doubt_and_its_alert_waits(api):
    api.post_history(noisy(100))
    assert verdict(api, marked(150)) == "inconclusive"
    api.post_each([marked(150)] * 3, first=21)
    assert api.alerts() == []
    api.post_each([marked(150)], first=24)
    assert [alert["first_bad"] for alert in api.alerts()] == ["c21"]


def test_a_case_that_is_always_throttled_can_still_regress(api):
    api.post_history([marked(value) for value in noisy(100)])
    assert verdict(api, marked(150)) == "regression"
