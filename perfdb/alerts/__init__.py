"""Analysis of new results, the alerts that group its findings, and their triage.

What is detected depends on the stored data alone, and is redone when that changes. What people
decided, and what they were told, persists: a change is never deleted, only withdrawn.
"""
