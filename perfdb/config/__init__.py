"""What the service and every worker set up alike: the data folder, and logging."""
