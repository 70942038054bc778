"""Upgrades the first release's database, and kills each migration just before it is recorded."""

import contextlib
import signal
import sqlite3
import subprocess

import psycopg

from testbed.releases import RELEASES, restore, sqlite_of
from testbed.service import PERFDB, Service

# It lets through the migration that was cut last time, and dies in the next.
CUT = """
import os, signal
from django.core.management import call_command
from django.db import connection

def die(execute, sql, *rest, records=[]):
    if sql.startswith('INSERT INTO "django_migrations"'):
        records.append(sql)
        if len(records) > {spared}:
            os.kill(os.getpid(), signal.SIGKILL)
    return execute(sql, *rest)

with connection.execute_wrapper(die):
    call_command("migrate", verbosity=0, skip_checks=True)
"""
TABLES = {
    sqlite3.Connection: "SELECT name FROM sqlite_master WHERE type = 'table'",
    psycopg.Connection: "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
}
INDEXES = {
    sqlite3.Connection: "SELECT name FROM sqlite_master WHERE type = 'index'",
    psycopg.Connection: "SELECT indexname FROM pg_indexes WHERE schemaname = 'public'",
}


def run(deployment, limit):
    """What went wrong, if anything. With a `limit`, it makes no more cuts than that."""
    whole, cut = _old_service(deployment, "whole"), _old_service(deployment, "cut")
    whole.run("manage", "migrate")
    cuts = 0
    while cuts != limit:
        done = _manage(cut, "shell", "-v0", "-c", CUT.format(spared=min(cuts, 1)))
        if done.returncode != -signal.SIGKILL:
            break
        cuts += 1
    print(f"{cuts} migrations were killed halfway")
    if (done := _manage(cut, "migrate")).returncode:
        return [f"the migration cannot go on: {done.stderr.strip().splitlines()[-1]}"]
    if differing := _contents(whole) ^ _contents(cut):
        return [f"a migration that was cut left other contents: {sorted(differing)}"]
    return [] if cuts else ["no migration was cut"]


def _old_service(deployment, name):
    url = "" if deployment.embedded else deployment.postgres.new_database()
    service = Service(deployment.folder / f"migrated-{name}", DATABASE_URL=url)
    restore(min(RELEASES.iterdir()), service)
    return service


def _manage(service, *arguments):
    command = [*PERFDB, "manage", *arguments]
    return subprocess.run(command, env=service.variables, capture_output=True, text=True)


def _contents(service):
    """Each index, and each table with its columns and its number of rows."""
    url = service.variables["DATABASE_URL"]
    with contextlib.closing(psycopg.connect(url)) if url else sqlite_of(service) as database:
        found = set(database.execute(INDEXES[type(database)]).fetchall())
        for (table,) in database.execute(TABLES[type(database)]).fetchall():
            rows = database.execute(f'SELECT * FROM "{table}"')
            found.add((table, *sorted(c[0] for c in rows.description), str(len(rows.fetchall()))))
    return found
