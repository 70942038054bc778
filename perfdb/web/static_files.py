"""Collects and serves the static files, which include Plotly's script from its own package."""

from collections.abc import Iterator
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.files.storage import FileSystemStorage
from django.core.management import call_command
from filelock import FileLock
from whitenoise.middleware import WhiteNoiseMiddleware

PLOTLY = "plotly.min.js"
UNUSED = ["rest_framework", "redoc*"]


class PlotlyFinder(finders.BaseFinder):
    """Offers that one file: its folder also holds sample data sets."""

    def __init__(self) -> None:
        self.folder = Path(str(distribution("plotly").locate_file("plotly/package_data")))

    def find(self, path: str, find_all: bool = False, **options: Any) -> Any:
        if path != PLOTLY:
            return []
        return [str(self.folder / PLOTLY)] if find_all else str(self.folder / PLOTLY)

    def list(self, ignore_patterns: Any) -> Iterator[tuple[str, FileSystemStorage]]:
        yield PLOTLY, FileSystemStorage(self.folder)


class StaticFilesMiddleware(WhiteNoiseMiddleware):  # type: ignore[misc]
    """Runs `collectstatic` at start-up if a source file has changed, so that nobody has to."""

    def __init__(self, get_response: Any) -> None:
        found = (pair for finder in finders.get_finders() for pair in finder.list(UNUSED))
        sources = str([(name, at.size(name), at.get_modified_time(name)) for name, at in found])
        stamp, digest = settings.STATIC_ROOT / "stamp", sha256(sources.encode()).hexdigest()
        with FileLock(settings.PERFDB_DATA / "static.lock"):
            if not stamp.exists() or stamp.read_text() != digest:
                call_command("collectstatic", interactive=False, verbosity=0, ignore=UNUSED)
                stamp.write_text(digest)
        super().__init__(get_response)
