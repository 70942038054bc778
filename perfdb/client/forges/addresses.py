"""From a repository's web address to its forge's API."""

import re
from typing import NamedTuple

from urllib3.util import Url, parse_url

from perfdb.client.forges.base import Forge
from perfdb.client.forges.gitea import Gitea
from perfdb.client.forges.github import GitHub
from perfdb.client.forges.gitlab import GitLab
from perfdb.measure.errors import InvalidInput

CLIENTS: dict[str, type[Forge]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}
SEGMENT = re.compile(r"(?!\.+$|-$)[\w.-]+", re.ASCII)
EXAMPLE = "write it like https://host/team/repository"


class Address(NamedTuple):
    url: str
    api_url: str
    path: str
    """Such as `team/repository`."""


def find_address(kind: str, url: str, api_url: str = "") -> Address:
    """`api_url` is needed only where the API is not in its usual place."""
    page = _parse(url, "url")
    path = (page.path or "").strip("/").removesuffix(".git")
    parts, origin = path.split("/"), page._replace(path=None).url
    if len(parts) < 2 or not all(map(SEGMENT.fullmatch, parts)):
        raise InvalidInput(EXAMPLE, "url")
    if kind == "github" and len(parts) > 2:
        raise InvalidInput(EXAMPLE, "url")
    url, api = f"{origin}/{path}", _parse(api_url, "api_url") if api_url else None
    api_url = api.url.rstrip("/") if api else ""
    if kind == "gitlab":
        # Groups nest, so only the API's address can tell that GitLab is served from a folder.
        folder = ((api and api.path) or "").rstrip("/").removesuffix("/api/v4")
        path = f"/{path}".removeprefix(f"{folder}/").lstrip("/")
        return Address(url, api_url or f"{origin}/api/v4", path)
    if kind == "gitea":
        usual = "/".join([origin, *parts[:-2], "api/v1"])
    elif page.host == "github.com" or str(page.host).endswith(".ghe.com"):
        usual = f"https://api.{page.host}"
    else:
        usual = f"{origin}/api/v3"
    return Address(url, api_url or usual, "/".join(parts[-2:]))


def _parse(text: str, field: str) -> Url:
    try:
        found = parse_url(text.strip())
    except ValueError:
        raise InvalidInput("this is no valid address", field) from None
    if found.scheme not in ("http", "https") or not found.host:
        raise InvalidInput("it must start with https:// or http://", field)
    if found.auth:
        raise InvalidInput("leave the user and password out of the address", field)
    return found._replace(query=None, fragment=None)
