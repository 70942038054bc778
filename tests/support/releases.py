"""Databases and exports as each release left them, which every later one must open.

`python -m tests.support.releases` writes this release's. Never rewrite one that has been released.
"""

import gzip
import re
import subprocess
import tempfile
from importlib import metadata
from pathlib import Path

from testbed.releases import RELEASES, ROOT, TOKEN, sqlite_of
from testbed.servers import Postgres, postgres_programs
from testbed.service import Service

FILL = f"""
from perfdb.projects.tokens import _digest
from tests.support.history import fill
from tests.support.runs import Api

project = Project.objects.create(slug="demo")
Token.objects.create(project=project, scope="admin", digest=_digest({TOKEN!r}))
fill(Api("demo", {TOKEN!r}))
"""


def filled(folder, **variables):
    service = Service(folder, PERFDB_URL="http://testserver", PYTHONPATH=str(ROOT), **variables)
    service.run("manage", "migrate")
    service.shell(FILL)
    return service


def main():
    release = RELEASES / metadata.version("perfdb")
    release.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        embedded = filled(Path(scratch, "embedded"))
        embedded.run("manage", "export_project", "demo", str(release / "export.jsonl.gz"))
        with sqlite_of(embedded) as database:
            dumps = {"sqlite": "\n".join(database.iterdump())}
        filled(Path(scratch, "servers"), DATABASE_URL=postgres.url())
        pg_dump = [postgres_programs() / "pg_dump", "--no-owner", "--no-acl", postgres.url()]
        # Without the lines that only some versions of psql and PostgreSQL know.
        dumps["postgresql"] = re.sub(
            r"(?m)^(\\(un)?restrict|SET transaction_timeout) .*\n",
            "",
            subprocess.check_output(pg_dump, text=True),
        )
    for name, script in dumps.items():
        (release / f"{name}.sql.gz").write_bytes(gzip.compress(script.encode(), mtime=0))
    print(f"Wrote {release.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
