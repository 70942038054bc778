"""A whole project as one download."""

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from perfdb.api.views.base import ProjectViewSet
from perfdb.maintenance.export_project import export_project


class Export(ProjectViewSet):
    @extend_schema(
        operation_id="export", responses={(200, "application/gzip"): OpenApiTypes.BINARY}
    )
    def export(self, request: Request, slug: str) -> StreamingHttpResponse:
        """For `perfdb manage import_project`. It holds no password hashes."""
        headers = {
            "Content-Disposition": f'attachment; filename="{slug}.jsonl.gz"',
            "Cache-Control": "no-store",
        }
        chunks = export_project(self.project) if request.method == "GET" else iter(())
        return StreamingHttpResponse(chunks, "application/gzip", headers=headers)
