"""`{% load proof %}`."""

from perfdb.web.proof import register

__all__ = ["register"]
