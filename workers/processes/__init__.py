"""Starting processes that cannot outlive their job, with an environment that holds no secret."""
