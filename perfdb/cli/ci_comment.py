"""`perfdb ci`'s own comment on the pull request, for jobs that have no server to make it."""

import os

from perfdb.cli.terminal import print_warnings
from perfdb.client.forges.from_ci import TOKEN_VARIABLE, comment_from_job, forge_of_job
from perfdb.measure.comparison import Comparison
from perfdb.measure.document import RunDocument
from perfdb.measure.errors import PerfdbError

NO_TOKEN = f"it needs {TOKEN_VARIABLE}, in GitHub Actions, Gitea Actions or GitLab CI"


def comment_on_pull_request(place: RunDocument, compared: list[Comparison], asked: bool) -> None:
    """A failure is only a warning: a fork's token may not write, and its verdict still stands."""
    number = str(place.pull_request or "")
    if not (number.isascii() and number.isdecimal() and place.commit):
        return
    try:
        if job := forge_of_job(os.environ):
            comment_from_job(job, int(number), place.commit.id, compared)
        elif asked:
            raise PerfdbError(NO_TOKEN)
    except PerfdbError as error:
        print_warnings([f"no comment was posted: {error}"])
