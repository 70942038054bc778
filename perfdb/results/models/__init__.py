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
from perfdb.results.models.series import BY_NAME, Layout, Result, Series, Summary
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
    "Layout",
    "Result",
    "Revision",
    "Rule",
    "Run",
    "RunDetail",
    "RunValues",
    "Series",
    "Summary",
    "Track",
]
