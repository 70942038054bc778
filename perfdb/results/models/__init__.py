from perfdb.results.models.policy import Acceptance, Rule
from perfdb.results.models.runs import (
    HISTORY_ORDER,
    NEWEST_FIRST,
    Ancestry,
    Exclusion,
    Failure,
    Revision,
    Run,
    RunDetail,
    RunValues,
    Track,
)
from perfdb.results.models.series import BY_NAME, Result, Series, SeriesIdCache, Summary
from perfdb.results.models.verdicts import CandidateVerdict

__all__ = [
    "BY_NAME",
    "HISTORY_ORDER",
    "NEWEST_FIRST",
    "Acceptance",
    "Ancestry",
    "CandidateVerdict",
    "Exclusion",
    "Failure",
    "Result",
    "Revision",
    "Rule",
    "Run",
    "RunDetail",
    "RunValues",
    "Series",
    "SeriesIdCache",
    "Summary",
    "Track",
]
