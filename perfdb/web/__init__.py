"""The pages. Views check who asks, and show what the lower layers give."""
