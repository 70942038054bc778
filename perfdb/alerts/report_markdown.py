"""A report as Markdown, for release notes. Give it only what its reader may see."""

from perfdb.alerts.report_records import Report, Step
from perfdb.client.markdown import code_span, link_to, plain_text
from perfdb.measure.display import short_commit
from perfdb.projects.links import commit_url
from perfdb.projects.models import Project

MAX_STEPS = 30


def to_markdown(project: Project, report: Report) -> str:
    lines = [f"## Performance: {plain_text(report.title)}", "", report.summary, ""]
    for heading, steps in (
        ("Improvements", report.improvements),
        ("Regressions", report.regressions),
    ):
        if steps:
            lines += [f"### {heading}", "", *(_line(project, step) for step in steps[:MAX_STEPS])]
            lines += [f"- And {len(steps) - MAX_STEPS:,} more."] * (len(steps) > MAX_STEPS) + [""]
    return "\n".join([*lines, link_to("The whole report", report.url), ""])


def _line(project: Project, step: Step) -> str:
    move = step.changes[0]
    where = plain_text(f"{move.suite}, {move.environment}")
    others = f", and {step.others:,} more series" if step.others else ""
    parts = [
        f"- **{move.size_text}** {_code(move.title)} ({where}): {plain_text(move.label)}{others}",
        _commit(project, step),
    ]
    if step.fixes:
        parts.append(f"It fixes alert {', '.join(map(str, step.fixes))}")
    if alert := step.alert:
        who = f" by {plain_text(alert.actor)}" if alert.actor else ""
        why = f": {plain_text(alert.reason)}" if alert.reason else ""
        parts.append(f"{link_to(alert.label, alert.url)}{who}{why}")
    return " ".join(f"{part.rstrip('.')}." for part in parts)


def _commit(project: Project, step: Step) -> str:
    if not step.commit:
        return f"In the run of {step.time:%Y-%m-%d}"
    name, url = _code(short_commit(step.commit)), commit_url(project, step.commit)
    name = link_to(name, url) if url else name
    if step.last_good == step.commit:
        return f"Between two runs of {name}, on {step.time:%Y-%m-%d}"
    if step.last_good:
        return f"After {_code(short_commit(step.last_good))}, up to {name}"
    return f"At {name}" + (f" ({plain_text(step.message)})" if step.message else "")


def _code(text: str) -> str:
    return code_span(text, in_table=False)
