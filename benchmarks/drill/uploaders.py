"""The drill's uploaders. Each posts a history of its own, and retries as a CI job would."""

import random
import threading
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import httpx

LEVEL = 30
"""Runs between one planted regression and the next."""
CASES = 20
START = datetime(2025, 1, 1, tzinfo=UTC)


class Attempt(NamedTuple):
    at: float
    seconds: float
    outcome: str


class Uploader(threading.Thread):
    def __init__(self, number, api, pause):
        super().__init__(daemon=True)
        self.suite, self.api, self.pause = f"client-{number}", api, pause
        # Changes whose commits overlap in time would be grouped into one alert.
        self.epoch = START + timedelta(days=30 * number)
        self.chance = random.Random(number)
        self.acknowledged, self.attempts = {}, []
        self.finishing = self.abandoned = False

    def run(self):
        number = 0
        # It ends with a whole level, so that each of its regressions can be seen.
        while not (self.abandoned or (self.finishing and number % LEVEL == 0 and number > LEVEL)):
            document = self.document(number)
            while not (self.post(document) or self.abandoned):
                time.sleep(0.3)
            number += 1
            time.sleep(0 if self.finishing else self.pause)

    def commit(self, number):
        return f"{self.suite}-{number}"

    def document(self, number):
        commit = {
            "id": self.commit(number),
            "parents": [self.commit(number - 1)] if number else [],
            "time": (self.epoch + timedelta(minutes=number)).isoformat(),
        }
        level = 1.5 ** (number // LEVEL)
        entries = [
            {"name": f"case-{case}", "samples": [level * self.chance.gauss(1, 0.002)] * 5}
            for case in range(CASES)
        ]
        return {"suite": self.suite, "commit": commit, "entries": entries}

    def post(self, document):
        commit, start = document["commit"]["id"], time.monotonic()
        try:
            response = self.api.post("runs/", json=document, headers={"Idempotency-Key": commit})
        except httpx.TransportError:
            outcome = "no answer"
        else:
            outcome = "stored" if response.is_success else str(response.status_code)
            if outcome == "503" and "Retry-After" not in response.headers:
                outcome = "503 without Retry-After"
        self.attempts.append(Attempt(start, time.monotonic() - start, outcome))
        if outcome == "stored":
            self.acknowledged[commit] = response.json()["id"]
        return outcome == "stored"

    def regressions(self):
        return [self.commit(number) for number in range(LEVEL, len(self.acknowledged), LEVEL)]
