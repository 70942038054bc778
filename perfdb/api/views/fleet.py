"""Workers, and the jobs that they claim."""

from typing import Any

from django.conf import settings
from django.http import Http404, HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from perfdb.alerts.proof import backlog
from perfdb.alerts.proof.follow_ups import more_may_follow
from perfdb.api.views.base import ProjectViewSet
from perfdb.jobs import leases
from perfdb.jobs.dispatch import next_job
from perfdb.jobs.models import Job, JobOutput, Worker
from perfdb.jobs.worker_registration import leave, note_heartbeat, register
from perfdb.measure.codec import convert
from perfdb.measure.errors import Conflict
from perfdb.measure.worker_protocol import (
    Claim,
    JobReport,
    Lease,
    Offer,
    Registered,
    Registration,
    Renewal,
)
from perfdb.projects.access import VIEW_PRIVATE, Can


class WorkerSerializer(serializers.ModelSerializer[Worker]):
    online = serializers.BooleanField()

    class Meta:
        model = Worker
        exclude = ["project"]


class Workers(ProjectViewSet, mixins.ListModelMixin, mixins.DestroyModelMixin):
    """Delete a worker that is gone for good, so that schedules stop expecting its GPU."""

    queryset = Worker.objects.all()
    serializer_class = WorkerSerializer
    needs = {"list": VIEW_PRIVATE} | dict.fromkeys(("create", "poll", "leave"), Can.WORK)

    @extend_schema(request=Registration, responses={200: Registered})
    def create(self, request: Request, slug: str) -> Response:
        """Register a worker, or update one of that name."""
        worker = register(self.project, convert(request.data, Registration))
        if worker.transient:
            # It would leave before a sweep had queued anything for it.
            backlog.start_in(self.project)
        return Response(Registered(worker.pk, worker.environment, settings.PERFDB_LEASE_SECONDS))

    @extend_schema(request=None, responses=Offer)
    @action(detail=True, methods=["post"])
    def poll(self, request: Request, slug: str, pk: str) -> Response:
        """Tell that the worker is still there, and ask which job to claim."""
        worker = self.get_object()
        note_heartbeat(worker)
        # In this order, so that a job which is queued meanwhile shows in one or the other.
        follows = worker.transient and more_may_follow(worker)
        job = next_job(worker)
        return Response(Offer(job.pk if job else None, follows))

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["post"])
    def leave(self, request: Request, slug: str, pk: str) -> Response:
        leave(self.get_object())
        return Response(status=204)


class JobSerializer(serializers.ModelSerializer[Job]):
    schedule = serializers.IntegerField(source="slot.schedule_id", allow_null=True, read_only=True)

    class Meta:
        model = Job
        exclude = ["project"]


class JobFilter(serializers.Serializer[Any]):
    state = serializers.ChoiceField(Job.State.choices, required=False)


class Jobs(ProjectViewSet, mixins.ListModelMixin, mixins.RetrieveModelMixin):
    queryset = Job.objects.select_related("slot").prefetch_related("runs")
    serializer_class = JobSerializer
    needs = dict.fromkeys(("list", "retrieve", "log", "trace"), VIEW_PRIVATE)
    needs |= dict.fromkeys(("claim", "renew", "report"), Can.WORK) | {"cancel": Can.MAINTAIN}
    takes_runs = {"report", "renew"}
    queries = {"list": JobFilter}

    @extend_schema(request=Claim, responses=Lease)
    @action(detail=True, methods=["post"])
    def claim(self, request: Request, slug: str, pk: str) -> Response:
        """Take a queued job, for one of the worker's free devices."""
        if lease := leases.claim(self.get_object(), convert(request.data, Claim).worker):
            return Response(lease)
        raise Conflict("the job is taken, over, or not for this worker", "worker")

    @extend_schema(request=Renewal, responses={204: None})
    @action(detail=True, methods=["post"])
    def renew(self, request: Request, slug: str, pk: str) -> Response:
        """Extend the lease. A 409 tells the worker to stop."""
        leases.renew(self.get_object(), convert(request.data, Renewal))
        return Response(status=204)

    @extend_schema(request=JobReport, responses={204: None})
    @action(detail=True, methods=["post"])
    def report(self, request: Request, slug: str, pk: str) -> Response:
        """Post the job's runs, or why there are none. Posting twice is harmless."""
        leases.finish(self.get_object(), convert(request.data, JobReport))
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, slug: str, pk: str) -> Response:
        leases.cancel(self.get_object())
        return self.retrieve(request)

    @extend_schema(responses={(200, "text/plain"): str})
    @action(detail=True)
    def log(self, request: Request, slug: str, pk: str) -> HttpResponse:
        return HttpResponse(self._output().whole_log, "text/plain; charset=utf-8")

    @extend_schema(responses={(200, "application/gzip"): OpenApiTypes.BINARY})
    @action(detail=True)
    def trace(self, request: Request, slug: str, pk: str) -> HttpResponse:
        """The Chrome trace of a job that was profiled."""
        if not (trace := self._output().trace):
            raise Http404("This job has no trace.")
        disposition = f'attachment; filename="job-{pk}-trace.json.gz"'
        return HttpResponse(trace, "application/gzip", headers={"Content-Disposition": disposition})

    def _output(self) -> JobOutput:
        return JobOutput.objects.filter(job=self.get_object()).first() or JobOutput()
