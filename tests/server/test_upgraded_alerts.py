"""The alerts that perfdb 0.1.0 stored, once the present detector has read their runs."""

import json

import pytest

from testbed.releases import RELEASES, ROOT, TOKEN, restore

RELEASE = RELEASES / "0.1.0"
# Rewrites the constant series of the stored runs, so that they hold a step that 0.1.0 never saw.
USE = f"""
import json
from perfdb.notify.outbox import dispatch_events
from perfdb.results.packing import pack_values, unpack_floats, unpack_ids
from tests.support.runs import Api, metric, noisy, run

api = Api("demo", {TOKEN!r})
(stored,) = api.alerts()
before = api.get(f"alerts/{{stored['id']}}/")
stale = Track.objects.get(suite="suite", branch="main").stale

memory = api.series("new name")["id"]
for point in api.history("new name")[-8:]:
    Result.objects.filter(series=memory, run=point["run"]).update(value=4096)
    packed = RunValues.objects.get(run=point["run"])
    values = dict(zip(unpack_ids(packed.series_ids).tolist(), unpack_floats(packed.numbers)))
    RunValues.objects.filter(run=point["run"]).update(**pack_values(values | {{memory: 4096}}))

for number, value in enumerate(noisy(130, 300, each=4), 32):
    cast = {{"params": {{"to": "é"}}, "wall_time": value}}
    api.post_run(run(number, {{"cast": cast, "new name": metric(4, "KiB", "memory")}}))
dispatch_events()
unsent = Delivery.objects.filter(sent_at=None)
print(json.dumps({{
    "stale": stale,
    "before": before,
    "after": api.get(f"alerts/{{stored['id']}}/"),
    "alerts": {{each["first_bad"]: each["state"] for each in api.alerts()}},
    "mail": list(unsent.values_list("kind", "alert__first_bad__commit")),
    "experiments": Experiment.objects.count(),
}}))
"""


def check_alerts(service):
    service.variables |= {"PERFDB_URL": "http://testserver", "PYTHONPATH": str(ROOT)}
    seen = json.loads(service.shell(USE).splitlines()[-1])
    assert seen["stale"]
    for name in ("state", "assignee", "link", "events", "proof", "last_good", "first_bad"):
        assert seen["after"][name] == seen["before"][name]
    assert seen["alerts"] == {"c16": "acknowledged", "c23": "open", "c36": "open"}
    assert (seen["mail"], seen["experiments"]) == ([["alert", "c36"]], 1)


@pytest.mark.both_modes
def test_a_migrated_database_keeps_its_triage_and_emails_only_what_is_new(empty_service):
    restore(RELEASE, empty_service)
    empty_service.run("manage", "migrate")
    check_alerts(empty_service)


def test_so_does_an_imported_export(service):
    service.run("manage", "import_project", str(RELEASE / "export.jsonl.gz"))
    check_alerts(service)
