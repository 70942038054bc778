"""Turns a request's body, query and headers into an upload, and gives it its turn."""

import dataclasses
import hashlib
import json
import re
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import msgspec
from msgspec import Struct
from rest_framework.request import Request

from perfdb.api.errors import WrongMediaType
from perfdb.api.json_and_paging import read_body, stated_length
from perfdb.formats import ReadOptions, read_bytes
from perfdb.formats.decoding import Source
from perfdb.measure import limits
from perfdb.measure.codec import check_text, convert, load_json, to_document
from perfdb.measure.document import Commit, Label, RunDocument
from perfdb.measure.errors import InvalidInput
from perfdb.measure.finding_checks import check_rows
from perfdb.measure.limit_checks import check_entries
from perfdb.measure.side_by_side import SideBySide
from perfdb.measure.times import parse_time
from perfdb.projects.models import Project
from perfdb.projects.priority import background_upload, pause, urgent
from perfdb.results.ingest import IngestResult, Upload, ingest
from perfdb.results.tracks import is_history

# Parsed, a body takes many times its size, so a web process takes few large ones at a time.
LARGE_BODY_BYTES = 8 * limits.MIB
_large_bodies = threading.Semaphore(4)


class SideBySideUpload(Struct):
    """A candidate, and what it came to when it was measured in turns with its base."""

    run: RunDocument
    outcome: SideBySide


LABELS = {
    "suite": "The suite's name.",
    "environment": "A class of hardware, such as `h100`. Never a host name.",
    "branch": "A branch that is not tracked makes the run a candidate.",
    "base": "A candidate's merge base.",
    "pull_request": "Makes the run a candidate.",
}
PARAMETERS = LABELS | {
    "commit": "The commit id.",
    "parents": "Its parents' ids, separated by commas.",
    "commit_time": "Its commit date, such as `2026-12-01T10:00:00Z`.",
    "tags": "Its tags, such as `v1.2`, separated by commas.",
    "candidate": "`true` keeps the run out of every history, whatever its branch.",
    "import": "`true` loads history without emailing anyone.",
    "hold_alerts": "`true` makes a new alert's email wait a few minutes for `experiments/claim/`.",
}
READ_OPTIONS = [field.name for field in dataclasses.fields(ReadOptions)]
PARAMETERS |= dict.fromkeys(READ_OPTIONS, "How to read the file; see the page on formats.")
BOOLEANS = {"": True, "1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def receive_upload(project: Project, request: Request) -> IngestResult:
    """Someone waits for a candidate's verdict, so other uploads make way for it."""
    is_large = (stated_length(request) or 0) > LARGE_BODY_BYTES
    with _large_bodies if is_large else nullcontext():
        # First, so that a slow connection holds no slot.
        read_body(request)
        if _boolean(request.query_params, "import"):
            with background_upload(project.pk):
                pause()
                return ingest(project, read_upload(request))
        upload = read_upload(request)
        awaited = not any(is_history(project, document) for document in upload.documents)
        with (urgent if awaited else background_upload)(project.pk):
            return ingest(project, upload)


def read_upload(request: Request) -> Upload:
    if request.content_type.startswith("multipart/"):
        hint = "send the file as the whole body, as `curl --data-binary @FILE` does"
        raise WrongMediaType(hint, "Content-Type")
    query = {name: str(request.query_params[name]).strip() for name in request.query_params}
    query["parents"] = ",".join(request.query_params.getlist("parents"))
    if "tags" in query:
        query["tags"] = ",".join(request.query_params.getlist("tags"))
    imported, candidate = _boolean(query, "import"), _boolean(query, "candidate")
    options = ReadOptions(**{name: query.get(name) or None for name in READ_OPTIONS})

    body = read_body(request)
    documents = read_bytes(body, options)
    for name in ("commit", "tags"):
        if query.get(name) and len({d.commit.id for d in documents if d.commit}) > 1:
            raise InvalidInput("the file holds runs of several commits, so it cannot be set", name)
    for document in documents:
        _apply(query, document)
        document.candidate = document.candidate or candidate
    # The same upload is a retry even if its commit has been tagged since.
    query.pop("tags", None)
    digest = hashlib.sha256(json.dumps(query, sort_keys=True).encode())
    digest.update(body)
    hold = _boolean(query, "hold_alerts")
    return Upload(documents, digest.hexdigest(), _hashed_key(request), imported, hold)


def read_side_by_side(request: Request) -> Upload:
    body = read_body(request)
    data = convert(load_json(Source(body).data), dict[str, Any], "body")
    check_text(data)
    for name in ("run", "outcome"):
        if not isinstance(data.get(name), dict):
            raise InvalidInput("this field is required, and must be an object", name)
    check_entries([data["run"].get("entries")])
    document = to_document(data["run"], "run")
    outcome = convert(data["outcome"], SideBySide, "outcome")
    check_rows(outcome.rows, "outcome.rows")
    if document.base and outcome.old and document.base != outcome.old:
        raise InvalidInput("it is not the commit that the outcome names as old", "run.base")
    document.candidate, document.base = True, document.base or outcome.old
    digest = hashlib.sha256(b"side-by-side:" + body).hexdigest()
    return Upload([document], digest, _hashed_key(request), outcome=outcome)


def unknown_parameters(request: Request) -> list[str]:
    """A misspelt `environment` would otherwise file the run in the wrong place, unnoticed."""
    unknown = sorted(set(request.query_params) - PARAMETERS.keys())[:10]
    return [f"the query parameter {name[:60]!r} is unknown, and was ignored" for name in unknown]


def _hashed_key(request: Request) -> str:
    key = request.headers.get("Idempotency-Key", "").strip()
    return hashlib.sha256(f"key:{key}".encode()).hexdigest() if key else ""


def _boolean(query: Mapping[str, str], name: str) -> bool:
    value = BOOLEANS.get(query.get(name, "no").strip().lower())
    if value is None:
        raise InvalidInput("must be true or false", name)
    return value


def _apply(query: Mapping[str, str], document: RunDocument) -> None:
    """The query wins over the file. An empty value, as from an unset variable, is no value."""
    for name in LABELS:
        if query.get(name):
            setattr(document, name, convert(query[name], Label, name))
    commit = msgspec.structs.asdict(document.commit) if document.commit else {}
    if query.get("commit") and query["commit"] != commit.get("id"):
        commit = {"id": query["commit"]}
    if parents := re.findall(r"[^,\s]+", query["parents"]):
        commit["parents"] = parents
    if query.get("commit_time"):
        commit["time"] = parse_time(query["commit_time"], "commit_time")
    if tags := re.findall(r"[^,\s]+", query.get("tags", "")):
        commit["tags"] = [*commit.get("tags", []), *tags]
    if commit and "id" not in commit:
        raise InvalidInput("it is needed beside parents, commit_time or tags", "commit")
    if commit:
        document.commit = convert(commit, Commit, "commit")
