"""Cuts GitHub's OpenAPI description down to the calls and fields that perfdb uses.

    python -m tests.forges.make_github_excerpt generated/api.github.com.json

That file is in the npm package @octokit/openapi, under the MIT licence.
"""

import json
import sys
from pathlib import Path

from msgspec import Struct

from perfdb.client.forges import github
from tests.forges.stand_in_github import EXCERPT, GitHubStandIn

RECORDS = [each for each in vars(github).values() if isinstance(each, type(Struct))]
READ = {name for record in RECORDS for name in record.__struct_fields__}
READ |= {"push", "slug", "token", "expires_at"}
SENT = {"body", "title", "state", "context", "description", "target_url", "repositories"}
SENT |= {"permissions", "contents", "issues", "pull_requests", "statuses"}
MAX_DEPTH = 3


def resolve(node):
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = description["components"][section][name]
    return node


def prune(schema, names, depth=0):
    """As JSON Schema. A field that the description lacks, or that is not in `names`, is refused."""
    schema = resolve(schema)
    kept = {key: schema[key] for key in ("type", "enum") if key in schema}
    if schema.get("nullable") and "type" in kept:
        kept["type"] = [kept["type"], "null"]
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        kept["anyOf"] = [prune(each, names, depth) for each in choices]
    if "items" in schema:
        kept["items"] = prune(schema["items"], names, depth)
    if "properties" in schema and depth < MAX_DEPTH:
        fields = {name: each for name, each in schema["properties"].items() if name in names}
        kept["properties"] = {name: prune(each, names, depth + 1) for name, each in fields.items()}
        kept["additionalProperties"] = False
    return kept


def content(part, names):
    found = resolve(part).get("content", {}).get("application/json")
    return prune(found["schema"], names) if found else {"type": "null"}


def excerpt(route):
    operation = description["paths"][route.template][route.method.lower()]
    parameters = map(resolve, operation.get("parameters", []))
    status = min(operation["responses"])
    return {
        "query": [each["name"] for each in parameters if each["in"] == "query"],
        "request": content(operation.get("requestBody", {}), SENT),
        "status": int(status),
        "response": content(operation["responses"][status], READ),
    }


if __name__ == "__main__":
    description = json.loads(Path(sys.argv[1]).read_bytes())
    routes = [each.route for each in vars(GitHubStandIn).values() if hasattr(each, "route")]
    lines = [f'"{r.method} {r.template}": {json.dumps(excerpt(r))}' for r in routes]
    source = f"@octokit/openapi {description['info']['version']}, MIT licence, by GitHub"
    EXCERPT.write_text(f'{{"source": "{source}", "operations": {{\n' + ",\n".join(lines) + "\n}}\n")
