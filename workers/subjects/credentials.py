"""Hands a job's credentials to git and pip: to nothing else, and for one command at a time."""

import contextlib
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from perfdb.measure.worker_protocol import Login
from workers.processes import environment

# Reads the login from variables, which unlike arguments are hidden from other users.
HELPER = """!f() {{ printf 'username=%s\\npassword=%s\\n' "${0}_USER" "${0}_SECRET"; }}; f"""
SSH_OPTIONS = "-o IdentitiesOnly=yes -o BatchMode=yes -o StrictHostKeyChecking=accept-new"


@contextlib.contextmanager
def fetching_variables(logins: Sequence[Login]) -> Iterator[dict[str, str]]:
    """The files that they name are gone once the block ends, before any measured code runs."""
    variables = environment.for_fetching()
    if not logins:
        yield variables
        return
    with tempfile.TemporaryDirectory(prefix="perfdb-") as folder:
        settings, machines = [], []
        for number, login in enumerate(logins):
            if login.is_key:
                key = Path(folder, f"key-{number}")
                key.touch(0o600)
                key.write_text(login.secret.replace("\r\n", "\n").strip() + "\n")
                variables["GIT_SSH_COMMAND"] = f"ssh -i {shlex.quote(str(key))} {SSH_OPTIONS}"
                continue
            url, name = urlsplit(login.url), f"PERFDB_LOGIN_{number}"
            variables |= {f"{name}_USER": login.username, f"{name}_SECRET": login.secret}
            host = f"credential.{url.scheme}://{url.netloc}"
            # An empty helper turns the user's own off, as they might store the secret. A bare name
            # may be a token, or else one whose password those helpers have.
            first = (f"{host}.helper", "") if login.secret else (f"{host}.username", login.username)
            settings += [first, (f"{host}.helper", HELPER.format(name))]
            user, secret = _quoted(login.username), _quoted(login.secret)
            machines.append(f"machine {url.hostname} login {user} password {secret}\n")
        variables["GIT_CONFIG_COUNT"] = str(len(settings))
        for number, (name, value) in enumerate(settings):
            variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        if machines:
            variables["NETRC"] = f"{folder}/netrc"
            Path(variables["NETRC"]).write_text("".join(machines))
        yield variables


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
