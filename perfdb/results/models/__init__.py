"""The tables of runs, of series and of the gate."""

from perfdb.results.models.annotations import Annotation
from perfdb.results.models.gate import Acceptance, CandidateVerdict, ExperimentOutcome, Rule
from perfdb.results.models.names import Churn, KeyRule
from perfdb.results.models.runs import (
    HISTORY_ORDER,
    NEWEST_FIRST,
    Ancestry,
    EnvironmentMerge,
    Exclusion,
    Failure,
    Revision,
    Run,
    RunDetail,
    RunValues,
    Tag,
    Track,
)
from perfdb.results.models.series import (
    BY_NAME,
    MergedResult,
    Result,
    Series,
    SeriesIdCache,
    SeriesMerge,
    Summary,
)

__all__ = [
    "BY_NAME",
    "HISTORY_ORDER",
    "NEWEST_FIRST",
    "Acceptance",
    "Ancestry",
    "Annotation",
    "CandidateVerdict",
    "Churn",
    "EnvironmentMerge",
    "Exclusion",
    "ExperimentOutcome",
    "Failure",
    "KeyRule",
    "MergedResult",
    "Result",
    "Revision",
    "Rule",
    "Run",
    "RunDetail",
    "RunValues",
    "Series",
    "SeriesIdCache",
    "SeriesMerge",
    "Summary",
    "Tag",
    "Track",
]
