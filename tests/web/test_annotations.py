from datetime import timedelta

from perfdb.notify.outbox import deliver
from tests.support.runs import START, noisy, run


def hour(number):
    return (START + timedelta(hours=number)).isoformat()


def test_the_form_adds_changes_and_deletes_a_note(api, member, regression):
    client, chart = member("maintainer"), f"/p/demo/series/{api.series()['id']}/"
    refused = client.post("/p/demo/annotations/", {"text": "driver 570"})
    assert refused.context["form"].errors == {"commit": ["Give a commit or a time."]}
    form = {"text": "driver 570", "time": "2025-01-01T05:30", "suite": "suite", "next": chart}
    assert client.post("/p/demo/annotations/", form).url == chart
    (note,) = api.list("annotations/")
    assert (note["time"], note["actor"]) == ("2025-01-01T05:30:00Z", "maintainer")
    client.post(f"/p/demo/annotations/{note['id']}/", {"text": "driver 580", "commit": "c5"})
    (drawn,) = client.get(f"{chart}chart.json").json()["notes"]
    assert (drawn["x"], drawn["text"]) == (4, "driver 580")
    client.post(f"/p/demo/annotations/{note['id']}/remove/")
    assert api.list("annotations/") == []


def test_images_have_notes_tags_system_changes_dates_and_overlays(api, project):
    documents = [
        run(n, {"a": 1.0, "_b$x_$": 2.0}, system={"software": {"driver": n // 25}})
        for n in range(1, 31)
    ]
    documents[14]["commit"]["tags"] = ["v1.0"]
    api.post_run(documents)
    api.send("annotations/", {"text": "$5 <runners> $", "commit": "c3"})
    path = f"series/{api.list('series/')[0]['id']}/chart.svg"
    other = api.list("series/")[1]["id"]
    image = api.request("GET", f"{path}?overlay={other}").text
    for words in ("$5 &lt;runners&gt; $", "v1.0", "software.driver: 0 → 1", "2025-01-02", "_b$x_$"):
        assert words in image
    runs = project.runs.order_by("position")
    zoomed = api.request("GET", f"{path}?from={runs[10].pk}&to={runs[20].pk}").text
    assert "v1.0" in zoomed and "runners" not in zoomed
    trend = api.request("GET", f"/p/demo/trends/{runs[0].track_id}/chart.svg").text
    assert "v1.0" in trend and "runners" in trend


def test_an_alert_shows_what_coincides_with_it(api, admin, mailoutbox, charted):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    for text, where in {
        "<i>driver</i> 580": {"time": hour(21)},
        "at the culprit": {"commit": "c21", "environment": "default"},
        "at the last good commit": {"commit": "c20"},
        "before the last good run": {"time": hour(20.25)},
        "after the first bad run": {"time": hour(22)},
        "on other machines": {"commit": "c21", "environment": "gpu"},
    }.items():
        api.send("annotations/", {"text": text} | where)
    documents = [run(n, v, started_at=hour(n + 0.5)) for n, v in enumerate(noisy(1.0, 1.3), 1)]
    documents[20]["commit"]["tags"] = ["v2"]
    api.post_run(documents)
    (alert,) = api.alerts()
    expected = [("note", "<i>driver</i> 580"), ("note", "at the culprit"), ("tag", "v2")]
    assert [(each["kind"], each["text"]) for each in alert["annotations"]] == expected
    assert api.get(f"alerts/{alert['id']}/")["annotations"] == alert["annotations"]
    deliver()
    (email,) = mailoutbox
    assert "* Note: <i>driver</i> 580\n* Note: at the culprit\n* Tag: v2" in email.body
    for html in (admin.get(alert["url"]).text, email.alternatives[0][0]):
        assert "&lt;i&gt;driver&lt;/i&gt; 580" in html and "other machines" not in html
