"""Static files: Plotly's script from its own package, and addresses that change with the file."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.core.files.storage import FileSystemStorage
from django.templatetags.static import static

PLOTLY = "plotly.min.js"


class PlotlyFinder(finders.BaseFinder):
    """Offers that one file: its folder also holds sample data sets."""

    def __init__(self) -> None:
        self.folder = Path(str(distribution("plotly").locate_file("plotly/package_data")))

    def check(self, **options: Any) -> list[Any]:
        return []

    def find(self, path: str, find_all: bool = False, **options: Any) -> Any:
        if path != PLOTLY:
            return []
        return [str(self.folder / PLOTLY)] if find_all else str(self.folder / PLOTLY)

    def list(self, ignore_patterns: Any) -> Iterator[tuple[str, FileSystemStorage]]:
        yield PLOTLY, FileSystemStorage(self.folder)


@cache
def asset_url(path: str) -> str:
    """Browsers may keep the file for good, since another version has another address."""
    digest = hashlib.sha256(Path(str(finders.find(path))).read_bytes()).hexdigest()
    return f"{static(path)}?v={digest[:12]}"
