"""What `cargo bench` prints. One log may hold several harnesses, each in its own target."""
