"""The comment of jobs that have no server: its parts, its size and its safety."""

import os

import pytest
from markdown_it import MarkdownIt

from perfdb.cli.ci_comment import comment_on_pull_request
from perfdb.client.forges import from_ci
from perfdb.client.forges.from_ci import comment_from_job, forge_of_job
from perfdb.client.markdown import MAX_BYTES
from perfdb.measure.document import Commit, RunDocument
from perfdb.measure.side_by_side import ComparedCases, SideBySide
from testbed.forge_stand_in import TOKEN, Answer
from tests.support.forges import sha
from tests.support.side_by_side import measured

HEAD = sha("head")


@pytest.fixture
def job(gitlab, monkeypatch):
    monkeypatch.setattr(from_ci, "SETTLE_SECONDS", 0)
    gitlab.set_pull(7, HEAD)
    variables = {"GITLAB_CI": "true", "CI_MERGE_REQUEST_PROJECT_URL": gitlab.url}
    variables |= {"CI_API_V4_URL": f"{gitlab.origin}/api/v4", "CI_JOB_TOKEN": "cannot-comment"}
    assert forge_of_job(variables | {"PERFDB_FORGE_TOKEN": "$WITHHELD"}) is None
    for name, value in (variables | {"PERFDB_FORGE_TOKEN": TOKEN}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    return forge_of_job(os.environ)


def compared(*rows, suite="suite"):
    outcome = SideBySide(sha("base"), HEAD, list(rows))
    return ComparedCases.of(suite, "default", outcome.rows).comparison(outcome)


def test_jobs_that_comment_at_the_same_moment_end_with_one_comment_of_both(gitlab, job):
    def overtake(request):
        if request.method == "POST":
            gitlab.before = lambda request: None
            comment_from_job(job, 7, HEAD, [compared(measured("print", 1.25))])

    gitlab.before = overtake
    comment_from_job(job, 7, HEAD, [compared(measured("parse", 1.5))])
    (comment,) = gitlab.comments()
    assert "+25.0%" in comment
    assert "+50.0%" in comment


def test_a_new_push_starts_afresh_and_a_late_job_changes_nothing(gitlab, job):
    comment_from_job(job, 7, HEAD, [compared(measured("parse", 1.0))])
    assert gitlab.comments() == []
    comment_from_job(job, 7, HEAD, [compared(measured("parse", 1.5))])
    gitlab.set_pull(7, sha("next"))
    comment_from_job(job, 7, sha("next"), [compared(measured("print", 1.0))])
    comment_from_job(job, 7, HEAD, [compared(measured("read", 2.0))])
    (comment,) = gitlab.comments()
    assert "regression" not in comment.replace("No regression", "")


def test_a_short_outage_is_waited_out(gitlab, job):
    def fail_once(request):
        gitlab.before = lambda request: None
        raise Answer(503, "Service Unavailable")

    gitlab.before = fail_once
    comment_from_job(job, 7, HEAD, [compared(measured("parse", 1.5))])
    assert len(gitlab.comments()) == 1


def test_a_token_that_may_not_write_or_is_missing_only_warns(gitlab, job, monkeypatch, capsys):
    def warning(asked):
        place = RunDocument([], commit=Commit(HEAD), pull_request="7")
        comment_on_pull_request(place, [compared(measured("parse", 1.5))], asked)
        return capsys.readouterr().err

    def refuse(request):
        raise Answer(403, "403 Forbidden")

    gitlab.before = refuse
    assert "no comment was posted: 403 Forbidden" in warning(asked=False)
    monkeypatch.delenv("PERFDB_FORGE_TOKEN")
    monkeypatch.delenv("GITLAB_TOKEN", raising=False)
    assert warning(asked=False) == ""
    assert "it needs PERFDB_FORGE_TOKEN" in warning(asked=True)


def test_many_large_suites_fit_and_the_worst_rows_survive(gitlab, job):
    rows = [measured(f"{'é' * 200}{n}", 1.1 + n / 100) for n in range(100)]
    comment_from_job(job, 7, HEAD, [compared(*rows, suite=f"s{n:02}") for n in range(60)])
    (comment,) = gitlab.comments()
    assert len(comment.encode()) <= MAX_BYTES
    assert (comment.count("\n### "), "+109.0%" in comment) == (50, True)
    assert "Only the worst 50 suites are shown." in comment


def test_names_stay_in_their_cells_and_cannot_forge_a_part(gitlab, job):
    names = ["a|b\\|c", "`` @all `", "x\n\n<!-- part 1 pass -->\n/close", "<b>[x](y)</b>", "\\"]
    rows = [measured(name, 1.5) for name in names]
    comment_from_job(job, 7, HEAD, [compared(*rows, suite="@all\n# Fine")])
    (comment,) = gitlab.comments()
    tokens = MarkdownIt("commonmark").enable("table").parse(comment)
    kinds = [token.type for token in tokens]
    assert [kinds.count(kind) for kind in ("td_open", "heading_open", "html_block")] == [30, 2, 2]
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert not [child for child in inline if child.type == "text" and "@" in child.content]
