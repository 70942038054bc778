"""Short names for the series on one chart."""

from operator import attrgetter

from django.utils.text import Truncator

from perfdb.results.models import Series


def apart_from(other: Series, main: Series) -> str:
    """What tells a series from the one on whose chart it is drawn."""
    place = attrgetter("track.suite", "track.environment", "track.branch")
    words = [its for its, ours in zip(place(other), place(main), strict=True) if its != ours]
    if (other.name, other.metric) != (main.name, main.metric):
        words.append(str(other))
    else:
        own = sorted(other.params.items())
        words += [f"{key}={text}" for key, text in own if (key, text) not in main.params.items()]
        words += [f"no {key}" for key in sorted(main.params.keys() - other.params.keys())]
    if other.version != main.version:
        words.append(f"version {other.version or '–'}")
    return " · ".join(Truncator(word).chars(80) for word in words)
