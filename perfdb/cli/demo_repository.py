"""A small torch project with a history, in which one commit really makes the model slower."""

import os
import random
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from perfdb.measure.errors import PerfdbError

SUITE = "ranker"
QUIET_NIGHTS, BUSY_DAY, MAX_LATER_NIGHTS = 10, 8, 10

CONFIG = f'[suites.{SUITE}]\nmodule = "benchmark"\n'
BENCHMARK = """\
import torch
from model import Ranker
from perfdb.harness import Work, case


@case(devices=["cpu"])
def recommend():
    torch.set_grad_enabled(False)
    model, users = Ranker().eval(), torch.rand(4, 64)
    return Work(lambda: model(users), track_memory=False)
"""
MODEL = """\
import torch

TEMPERATURE = {temperature}
RESULTS = {results}


class Ranker(torch.nn.Module):
    def __init__(self, items=8000):
        super().__init__()
        self.tower = torch.nn.Sequential(torch.nn.Linear(64, 16), torch.nn.{activation}())
        self.items = torch.nn.Parameter(torch.randn(16, items))

    def forward(self, users):
        scores = self.tower(users) @ self.items
        {choose}
        return torch.softmax(best / TEMPERATURE, dim=1), chosen
"""
TOP_K = "best, chosen = scores.topk(RESULTS)"
FULL_SORT = (
    "best, chosen = (part[:, :RESULTS] for part in scores.sort(stable=True, descending=True))"
)


class History:
    """`nights` commits a day's work each time that it is advanced."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.count, self.culprit = folder, 0, ""
        self._model = {"temperature": "1.0", "results": "10", "activation": "ReLU", "choose": TOP_K}
        self._clock = datetime.now(UTC) - timedelta(days=QUIET_NIGHTS + MAX_LATER_NIGHTS + 2)
        folder.mkdir(parents=True)
        self._git("init", "--quiet", "--initial-branch=main")
        (folder / "perfdb.toml").write_text(CONFIG)
        (folder / "benchmark.py").write_text(BENCHMARK)

    def nights(self) -> Iterator[str]:
        """The commit at which each day ends."""
        slow = 2 * QUIET_NIGHTS + random.randrange(BUSY_DAY)
        for commits in [2] * QUIET_NIGHTS + [BUSY_DAY] + [1] * MAX_LATER_NIGHTS:
            for _ in range(commits):
                self._clock += timedelta(days=1) / commits
                if self.count == slow:
                    self._model["choose"] = FULL_SORT
                    self.culprit = self._commit("Break ties between items by their id")
                else:
                    self._commit(self._harmless_change() if self.count else "Add the ranker")
            yield self._git("rev-parse", "HEAD")

    def _harmless_change(self) -> str:
        name, value, message = [
            ("temperature", f"{1 - self.count / 100:.2f}", "Lower the temperature to {}"),
            ("results", "12" if self.count % 2 else "10", "Return {} results"),
            ("activation", "ReLU" if self.count % 2 else "LeakyReLU", "Use {} in the user tower"),
        ][self.count % 3]
        self._model[name] = value
        return message.format(value)

    def _commit(self, message: str) -> str:
        (self.folder / "model.py").write_text(MODEL.format(**self._model))
        self._git("add", "--all")
        self._git("commit", "--quiet", "--allow-empty", "--message", message)
        self.count += 1
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments: str) -> str:
        # None of the user's own identity, hooks or signing.
        variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("GIT_AUTHOR", "GIT_COMMITTER"):
            variables[f"{role}_NAME"] = "perfdb demo"
            variables[f"{role}_EMAIL"] = "demo@example.com"
            variables[f"{role}_DATE"] = self._clock.isoformat(timespec="seconds")
        try:
            command = ["git", "-C", str(self.folder), *arguments]
            return subprocess.check_output(command, env=variables, text=True).strip()
        except (OSError, subprocess.CalledProcessError) as error:
            raise PerfdbError(f"the demo needs git: {error}") from None
