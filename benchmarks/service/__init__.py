"""perfdb beside LNT and bare SQL, on one PostgreSQL server. docs/performance.md has the method."""
