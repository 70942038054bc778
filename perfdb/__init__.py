"""perfdb: performance regression tracking whose alerts prove themselves."""
