"""Runs the Dockerfile and docker-compose.yml without Docker.

An image is an empty virtual environment, a volume is a folder, and a service is a process. Only
paths, host names and ports are replaced. Steps that change the system are left out.
"""

import os
import re
import secrets
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import yaml

from testbed.servers import HOST, free_port, kill_tree, postgres_programs, wait_for

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker-compose.yml").read_text()
SYSTEM_STEPS = ("apt-get ", "useradd ", "install --directory ", "rm -rf /var/lib/apt/")
# How this host reaches its package index.
PIP_VARIABLES = re.compile(r"PIP_.*|SSL_CERT_.*|REQUESTS_CA_BUNDLE|HOME|XDG_.*|(?i:.*_proxy)")
# What python:slim has. It has no git and no compiler.
BASE_PROGRAMS = ("sh", "find", "grep")


def instructions(stage):
    """The Dockerfile's, as pairs such as ("RUN", "pip install ...")."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    (body,) = re.findall(rf"(?ms)^FROM \S+ AS {stage}\n(.*?)(?=^FROM |\Z)", text)
    return re.findall(r"(?m)^([A-Z]+) (.*)", body)


def copy_context(to):
    """.dockerignore leaves out everything that it does not name."""
    first, *rules = (ROOT / ".dockerignore").read_text().split()
    assert first == "*"
    to.mkdir()
    for source in (ROOT / rule[1:] for rule in rules if rule.startswith("!")):
        if source.is_dir():
            shutil.copytree(source, to / source.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, to)


class Image:
    def __init__(self, folder, stage, parent=None):
        self.path, self.source = folder / f"{stage}-image", folder / "src"
        self.variables = dict(parent.variables) if parent else {}
        self.folders = list(parent.folders) if parent else []
        venv.create(self.path, with_pip=not parent, symlinks=True)
        self.packages = Path(sysconfig.get_path("purelib", vars={"base": str(self.path)}))
        programs = self.path / "bin"
        if parent:
            (self.packages / "parent.pth").write_text(str(parent.packages))
            (programs / "pip").write_text(f'#!/bin/sh\nexec {programs}/python -m pip "$@"\n')
            (programs / "pip").chmod(0o755)
        for name in BASE_PROGRAMS:
            (programs / name).symlink_to(shutil.which(name))
        self.variables["PATH"] = str(programs)
        for kind, rest in instructions(stage):
            self._follow(kind, rest)

    def _follow(self, kind, rest):
        if kind == "COPY":
            assert rest == ". /src"
            copy_context(self.source)
        elif kind == "ENV":
            self.variables |= dict(pair.split("=") for pair in rest.split())
        elif kind == "RUN":
            for step in map(str.strip, rest.split("&&")):
                self._run(step)
        else:
            assert kind in ("ARG", "USER", "WORKDIR")

    def _run(self, step):
        if step.startswith("apt-get install"):
            self.variables["PATH"] += f":{os.defpath}"
        elif step.startswith("install --directory --owner perfdb "):
            self.folders += step.split()[4:]
        elif not step.startswith(SYSTEM_STEPS):
            own = {k: v for k, v in os.environ.items() if PIP_VARIABLES.fullmatch(k)}
            # Compiling every module would double the time.
            own |= {"PATH": self.variables["PATH"], "PIP_COMPILE": "false"}
            command = step.replace("/src", str(self.source))
            done = subprocess.run(
                command, shell=True, env=own, cwd=self.path, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr[-3000:]


def filled_in_example():
    """.env.example, with the secrets that its first line asks for."""
    lines = re.findall(r"(?m)^(\w+)=(.*)", (ROOT / ".env.example").read_text())
    return dict(lines) | {name: secrets.token_hex(32) for name, _ in lines[:3]}


class Compose:
    def __init__(self, folder, postgres):
        self.folder, self.postgres, self.dotenv = folder, postgres, filled_in_example()
        self.services, self.images, self.processes = yaml.safe_load(TEXT)["services"], {}, {}
        self.web_port, self.redis_port = free_port(), free_port()
        self.url = f"http://{HOST}:{self.web_port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            kill_tree(process)

    def start(self, name):
        """Whatever it depends on must have been started."""
        for other, needs in self.services[name].get("depends_on", {}).items():
            if needs["condition"] == "service_healthy":
                self.wait_until_healthy(other)
            else:
                assert self.processes[other].wait() == 0, self.log(other)
        command = self.services[name]["command"]
        if name == "redis":
            command = [*command, "--bind", HOST, "--port", str(self.redis_port)]
        with (self._home(name) / "log").open("ab") as log:
            self.processes[name] = self._open(name, command, log)

    def wait_until_healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *command] if kind == "CMD-SHELL" else command

        def is_healthy():
            assert name == "postgres" or self.processes[name].poll() is None, self.log(name)
            return self._open(name, command, subprocess.DEVNULL).wait() == 0

        wait_for(is_healthy, f"{name} to be healthy")

    def log(self, name):
        return (self._home(name) / "log").read_text()

    def variables(self, name):
        service, image = self.services[name], self._image(name)
        found = dict(image.variables) if image else {"PATH": os.environ["PATH"]}
        if name == "postgres":
            found |= {"PATH": str(postgres_programs()), "PGPORT": str(self.postgres.port)}
        for key, value in service["environment"].items():
            if (value := self.dotenv.get(key) if value is None else value) is not None:
                found[key] = value
        own = {key: self._localize(name, value) for key, value in found.items()}
        return own | {"PATH": found["PATH"], "HOME": str(self._home(name))}

    def _open(self, name, command, log):
        words = [self._localize(name, word) for word in command]
        return subprocess.Popen(
            words, env=self.variables(name), cwd=self._home(name), stdout=log, stderr=log
        )

    def _image(self, name):
        build = self.services[name].get("build")
        return build and self.images[build["target"]]

    def _home(self, name):
        (home := self.folder / "containers" / name).mkdir(parents=True, exist_ok=True)
        return home

    def _localize(self, name, text):
        paths, image = {"/tmp/alive": self._home(name) / "alive"}, self._image(name)
        for mount in self.services[name].get("volumes", ()) if image else ():
            volume, path, *_ = mount.split(":")
            # Docker gives a new volume the owner of the image's folder, and else root.
            assert path in image.folders, f"{name} could not write to {path}"
            paths[path] = self.folder / "volumes" / volume
            paths[path].mkdir(parents=True, exist_ok=True)
        text = re.sub(r"\$\{(\w+):([-?])(.*?)\}", self._substitute, text)
        inside = rf"(?<![\w/])({'|'.join(paths)})(?![\w-])"
        text = re.sub(inside, lambda match: str(paths[match[1]]), text)
        text = re.sub(r"[\w.]+:8000", f"{HOST}:{self.web_port}", text)
        text = text.replace("@postgres/", f"@{HOST}:{self.postgres.port}/")
        text = text.replace("redis-cli", f"redis-cli -p {self.redis_port}")
        return text.replace("@redis:6379", f"@{HOST}:{self.redis_port}")

    def _substitute(self, match):
        variable, kind, otherwise = match.groups()
        assert self.dotenv.get(variable) or kind == "-", f"{variable}: {otherwise}"
        return self.dotenv.get(variable) or otherwise
