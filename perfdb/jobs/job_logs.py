"""A job's log: the ended attempts' whole, and the end of the running one's."""

from perfdb.jobs.models import Job, JobOutput
from perfdb.measure import limits


def show_progress(job: Job, attempt: int, text: str) -> None:
    output = _output_for(job, attempt)
    output.live_log = text
    output.save()


def keep_log(job: Job, attempt: int, text: str) -> JobOutput:
    """Not yet saved. An attempt's log is kept once, however often it is reported."""
    output = _output_for(job, attempt)
    if attempt > output.reported_attempt:
        output.live_log, output.reported_attempt = text or output.live_log, attempt
        _end_attempt(output)
    return output


def _output_for(job: Job, attempt: int) -> JobOutput:
    output = JobOutput.objects.filter(job=job).first() or JobOutput(job=job)
    if output.live_attempt != attempt:
        # That attempt's worker died, so this is all that there will be of its log.
        _end_attempt(output)
        output.live_attempt = attempt
    return output


def _end_attempt(output: JobOutput) -> None:
    output.log, output.live_log = output.whole_log[-limits.LOG_CHARS :], ""
