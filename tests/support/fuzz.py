"""Runs schemathesis against a server of its own on loopback, which holds a small project.

    python -m tests.support.fuzz [--servers] [SCHEMATHESIS OPTION...]

It fails on a 500, and on a status, content type or body that the OpenAPI schema does not give.
Only the web process runs, so no job is carried out and no mail is sent.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from testbed.releases import RELEASES, TOKEN
from testbed.servers import HOST, Postgres
from testbed.service import Service

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
# Left to choose which token to revoke, it would soon choose its own. Elsewhere it is given
# ids that exist, so that its bodies get past the 404.
CONFIG = """
[parameters]
"path.slug" = "demo"

[[operations]]
include-operation-id = "tokens_destroy"
parameters = { "path.slug" = "demo", "path.id" = 2 }

[[operations]]
include-path-regex = "/(alerts|experiments|jobs|schedules|series)/.id."
parameters = { "path.slug" = "demo", "path.id" = 1 }

[[operations]]
include-path-regex = "/runs/.id."
parameters = { "path.slug" = "demo", "path.id" = 31 }
"""


def fuzz(service, *options):
    """Schemathesis's exit code."""
    service.variables["PERFDB_REQUESTS_PER_MINUTE"] = "1000000"
    service.run("manage", "import_project", str(max(RELEASES.iterdir()) / "export.jsonl.gz"))
    service.start("web", "serve", "web", f"--bind={HOST}:{service.port}", "--processes=1")
    service.wait_for_web()
    (service.folder / "schemathesis.toml").write_text(CONFIG)
    command = [SCHEMATHESIS, "run", f"{service.url}/api/schema/", f"--checks={','.join(CHECKS)}"]
    command += [f"--header=Authorization: Bearer {TOKEN}", "--max-redirects=0", *options]
    # It would call whatever address it is given.
    command.append("--exclude-operation-id=forges_create")
    status = subprocess.run(command, cwd=service.folder).returncode
    assert service.api("demo", TOKEN).get("").is_success, "the token was revoked on the way"
    print(service.log("web"))
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("--servers", action="store_true", help="On PostgreSQL, not SQLite.")
    options, others = parser.parse_known_args()
    with contextlib.ExitStack() as stack:
        url = stack.enter_context(Postgres()).url() if options.servers else ""
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        service = stack.enter_context(Service(folder, DATABASE_URL=url))
        sys.exit(fuzz(service, *others))


if __name__ == "__main__":
    main()
