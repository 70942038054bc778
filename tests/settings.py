"""The service's settings, cut off from whatever database, broker and mail the shell points at."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("PERFDB_") and "_TEST_" not in name]:
    del os.environ[name]
for name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
    os.environ.pop(name, None)
os.environ["PERFDB_DATA"] = tempfile.mkdtemp(prefix="perfdb-test-")
atexit.register(shutil.rmtree, os.environ["PERFDB_DATA"], ignore_errors=True)

from perfdb.server.settings import *  # noqa: E402, F403
from perfdb.server.settings import ALLOWED_HOSTS, DATABASES, PERFDB_DATA  # noqa: E402

ALLOWED_HOSTS.append("testserver")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

if os.environ.get("PERFDB_TEST_MODE") == "servers":
    # The port is filled in once the throwaway server has started.
    DATABASES["default"] |= {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": "postgres",
        "USER": "postgres",
        "HOST": "127.0.0.1",
        "OPTIONS": {},
    }
else:
    # On disk, since a database in memory has no write-ahead log and no real locking.
    DATABASES["default"]["TEST"] = {"NAME": PERFDB_DATA / "test.sqlite3"}
# The threads of a test's server end without closing a lasting connection.
DATABASES["default"]["CONN_MAX_AGE"] = 0
