"""Stands in for the detector, so that tests of alerts do not depend on its thresholds."""

from dataclasses import replace

from perfdb.alerts import analysis
from perfdb.alerts.detections import detect_changes


def find_only(monkeypatch, steps):
    """Make the detector find these steps in every series, or with None, what it really finds."""

    def detect(*given, **named):
        found = detect_changes(*given, **named)
        return replace(found, analyses=[replace(each, changes=steps) for each in found.analyses])

    monkeypatch.setattr(analysis, "detect_changes", detect_changes if steps is None else detect)
