"""Clients for GitHub, GitLab and Gitea, for the service and for `perfdb ci`.

They share one small HTTP layer. A library for each forge would triple the light client's HTTP
stacks, and each sleeps through a rate limit, where the service must move on to other work.
"""
