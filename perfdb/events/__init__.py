"""An append-only log of what happened in a project. `perfdb.notify` delivers it to channels."""
