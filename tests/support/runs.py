"""Run documents, and a client that posts them to the API in this process."""

import json
import random
from datetime import UTC, datetime, timedelta

from django.test import Client

from perfdb.alerts.analysis import analyze_track
from perfdb.results.models import Track

START = datetime(2025, 1, 1, tzinfo=UTC)


def noisy(*levels, each=20, noise=0.003, seed=0):
    """`each` quiet points at each level."""
    chance = random.Random(seed)
    return [level * (1 + chance.gauss(0, noise)) for level in levels for _ in range(each)]


def commit(number):
    """c1, c2 and so on: an hour apart, each the child of the one before."""
    return {
        "id": f"c{number}",
        "parents": [f"c{number - 1}"] if number > 1 else [],
        "time": (START + timedelta(hours=number)).isoformat(),
    }


def run(number, values, **fields):
    """`values` is a wall time, or maps names to a wall time or to an entry's fields."""
    values = values if isinstance(values, dict) else {"bench": values}
    entries = [
        {"name": name, **(value if isinstance(value, dict) else {"wall_time": value})}
        for name, value in values.items()
    ]
    return {
        "suite": "suite",
        "branch": "main",
        "commit": commit(number),
        "entries": entries,
    } | fields


def metric(value, unit="", name="metric", **fields):
    return {"metrics": [{"name": name, "value": value, "unit": unit, **fields}]}


def analyze():
    """Do here what the analysis worker would."""
    for track_id in Track.objects.values_list("id", flat=True):
        analyze_track(track_id)


class Api:
    def __init__(self, slug, token):
        self.root = f"/api/v1/projects/{slug}/"
        self.client = Client(headers={"Authorization": f"Bearer {token}"} if token else {})

    def request(self, method, path, body=None, headers=None):
        data = b"" if body is None else body if isinstance(body, bytes | str) else json.dumps(body)
        path = path if path.startswith(("/", "http")) else self.root + path
        return self.client.generic(method, path, data, "application/json", headers=headers)

    def send(self, path, body=None, method="POST"):
        response = self.request(method, path, body)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def get(self, path):
        return self.send(path, method="GET")

    def list(self, path):
        page = self.get(path)
        return page["results"] + (self.list(page["next"]) if page["next"] else [])

    def post_run(self, document, query=""):
        """Post a run, or a list of them, and analyse."""
        answer = self.send(f"runs/?{query}", document)
        analyze()
        return answer

    def post_history(self, values, first=1, query="", **fields):
        """A run for each value, all in one upload."""
        return self.post_run([run(n, v, **fields) for n, v in enumerate(values, first)], query)

    def post_each(self, values, first=1, **fields):
        """A run for each value, each analysed before the next."""
        return [self.post_run(run(n, v, **fields)) for n, v in enumerate(values, first)]

    def series(self, text=""):
        (found,) = self.list(f"series/?q={text}")
        return found

    def history(self, text=""):
        return self.get(f"series/{self.series(text)['id']}/history/")["points"]

    def alerts(self):
        return self.list("alerts/")
