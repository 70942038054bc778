"""The commit that caused an alert, where that is known, and who wrote it."""

from email.utils import parseaddr

from perfdb.alerts.models import Alert, Proof
from perfdb.alerts.proof.evidence import bisection_of
from perfdb.measure.document import Commit
from perfdb.results.models import Revision


def known_suspects(alert: Alert) -> list[Commit]:
    """All the commits that may have caused it, or none if unmeasured ones may lie among them."""
    if alert.proof in (Proof.ENVIRONMENT, Proof.NOT_REPRODUCED) or alert.same_revision:
        return []
    if (bisection := bisection_of(alert)) and bisection.commits:
        return bisection.commits
    good, bad = alert.last_good, alert.first_bad.revision
    return [Commit(bad.commit)] if good and bad and bad.parents[:1] == [good.commit] else []


def culprit_address(alert: Alert) -> str:
    """The email address of the one commit's author, in lower case, or nothing."""
    if len(suspects := known_suspects(alert)) != 1:
        return ""
    stored = Revision.objects.filter(project=alert.project_id, commit=suspects[0].id)
    sources: list[Commit | Revision] = [*suspects, *stored]
    found = (each.author_email or parseaddr(each.author or "")[1] for each in sources)
    return next((address.lower() for address in found if "@" in address), "")
