"""The comparison page accepts what was chosen, shows who did, and can undo it."""

import pytest

from tests.support.runs import noisy, run


@pytest.fixture
def page(api):
    """Of a candidate with three regressions and a failure."""
    names = ("cast1", "cast2", "rnn", "broken")
    api.post_history([dict.fromkeys(names, value) for value in noisy(1.0)])
    values = {"cast1": 2.0, "cast2": 3.0, "rnn": 4.0, "broken": {"error": "it broke"}}
    return f"/p/demo/runs/{api.post_run(run(99, values, branch='work', base='c20'))['id']}/"


def accepted(api):
    return sorted(each["case"] for each in api.list("acceptances/"))


def test_only_what_is_ticked_shown_or_counted_is_accepted(api, page, member):
    maintainer, why = member("maintainer"), {"reason": "worth it"}
    assert maintainer.post(f"{page}accept/", why).status_code == 400
    assert maintainer.post(f"{page}accept/", why | {"all": 3}).status_code == 409
    assert accepted(api) == []

    failure, *_ = maintainer.get(f"{page}comparison/").context["shown"]
    maintainer.post(f"{page}accept/", why | {"tick": failure})
    assert accepted(api) == ["broken"]
    filtered = maintainer.get(f"{page}comparison/?q=cast")
    assert "Accept the 2 shown" in filtered.text and "Accept all 3" in filtered.text
    maintainer.post(f"{page}accept/", why | {"shown": " ".join(filtered.context["shown"])})
    assert accepted(api) == ["broken", "cast1", "cast2"]
    maintainer.post(f"{page}accept/", why | {"all": 1})
    assert maintainer.get(f"{page}comparison/").context["comparison"].verdict == "pass"


def test_the_page_says_who_and_why_and_a_maintainer_can_undo(api, page, member):
    ada, viewer = member("maintainer", "ada"), member("viewer")
    ada.post(f"{page}accept/", {"reason": "<i>worth</i> it", "all": 4})
    seen = viewer.get(f"{page}comparison/").text
    assert "<b>ada</b>" in seen and "&lt;i&gt;worth&lt;/i&gt; it" in seen and "/undo/" not in seen
    undo = f"/p/demo/acceptances/{api.list('acceptances/')[-1]['id']}/undo/"
    assert undo in ada.get(f"{page}comparison/").text and viewer.post(undo).status_code == 403
    ada.post(undo)
    assert accepted(api) == []


def test_a_run_of_a_history_offers_no_acceptance(api, admin):
    api.post_history(noisy(1.0))
    pk = api.post_run(run(21, 2.0))["id"]
    page = admin.get(f"/p/demo/runs/{pk}/comparison/")
    assert page.context["comparison"].verdict == "regression" and "/accept/" not in page.text
    refusal = api.request("POST", f"runs/{pk}/accept/", {"reason": "needed"})
    assert refusal.status_code == 409 and "alert" in refusal.text and accepted(api) == []
