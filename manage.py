#!/usr/bin/env python
"""Django's management commands. `perfdb manage` does the same."""

import sys

from perfdb.server import run_management_command

if __name__ == "__main__":
    run_management_command(sys.argv[1:])
