"""These fail for a new model or column until someone has decided what an export does with it."""

from django.apps import apps
from django.contrib.auth.models import User

from perfdb.maintenance.export_format import NOT_EXPORTED, exported_tables
from perfdb.maintenance.import_ids import EMBEDDED_IDS
from perfdb.maintenance.import_project import TYPES
from perfdb.maintenance.project_tables import columns, table_name

OF_NO_PROJECT = {"projects.installation", "operations.lasttick", "web.attempt"}
OF_NO_PROJECT |= {"accounts.handedlink"}
PLAIN = {"CharField", "TextField", "SlugField", "FloatField", "BooleanField", "DateTimeField"}
# Columns that could hold ids of rows, and do not. One that does belongs in HIDDEN_IDS.
FREE_OF_IDS = {
    "dashboards.dashboard": {"panels"},
    "jobs.backfill": {"subject", "revisions"},
    "jobs.job": {"order", "tags"},
    "jobs.joboutput": {"trace", "steps", "finding"},
    "jobs.schedule": {"suites", "subject", "tags", "environments"},
    "jobs.suiterepository": {"tags"},
    "jobs.worker": {"tags", "devices", "problems"},
    "notify.receiver": {"events"},
    "projects.project": {"tracked_branches"},
    "results.acceptance": {"case_key"},
    "results.candidateverdict": {"base_position"},
    "results.experimentoutcome": {"side_by_side"},
    "results.failure": {"case_key", "params"},
    "results.result": {"samples"},
    "results.revision": {"parents", "position"},
    "results.run": {"software", "position"},
    "results.rundetail": {"system", "base_ancestors", "notes"},
    "results.runvalues": {"numbers"},
    "results.series": {"key", "case_key", "params"},
    "results.summary": {"modes", "recent"},
    "results.track": {"version", "series_version"},
}


def test_every_model_is_exported_or_left_out_on_purpose():
    models = apps.get_models(include_auto_created=True)
    own = {table_name(m) for m in models if m._meta.app_config.name.startswith("perfdb.")}
    assert own - set(map(table_name, [*exported_tables(), *NOT_EXPORTED])) == OF_NO_PROJECT


def test_every_column_is_renumbered_or_known_to_hold_no_id():
    for table in exported_tables():
        for column in columns(table):
            name, kind = f"{table_name(table)}.{column.attname}", column.get_internal_type()
            if column.is_relation:
                assert column.related_model in [*exported_tables(), User], name
            elif column is not table._meta.auto_field and name not in EMBEDDED_IDS:
                counts = kind.endswith("IntegerField") and "Big" not in kind
                known = column.name in FREE_OF_IDS.get(table_name(table), ())
                assert kind in PLAIN or known or (counts and not name.endswith("_id")), name
                assert kind in PLAIN or kind in TYPES or kind.endswith("IntegerField"), name


def test_every_unique_column_has_a_rule_for_a_copy_beside_its_original():
    unique = {
        f"{table_name(table)}.{column.name}"
        for table in exported_tables()
        for column in columns(table)
        if column.unique and not (column.primary_key or column.is_relation)
    }
    assert unique == {
        "projects.project.slug",
        "notify.subscription.secret",
        "notify.unsubscribelink.secret",
    }
