"""Restores the database that an earlier release stored."""

import gzip
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from testbed.servers import postgres_programs

ROOT = Path(__file__).parents[1]
RELEASES = ROOT / "tests" / "server" / "releases"
TOKEN = "stored-with-the-release"


def sqlite_of(service):
    folder = Path(service.variables["PERFDB_DATA"])
    folder.mkdir(exist_ok=True)
    return closing(sqlite3.connect(folder / "perfdb.sqlite3"))


def restore(release, service):
    if url := service.variables.get("DATABASE_URL"):
        script = gzip.decompress((release / "postgresql.sql.gz").read_bytes())
        psql = [postgres_programs() / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
        subprocess.run(psql, input=script, check=True, stdout=subprocess.DEVNULL)
    else:
        script = gzip.decompress((release / "sqlite.sql.gz").read_bytes())
        with sqlite_of(service) as database:
            database.executescript(script.decode())
