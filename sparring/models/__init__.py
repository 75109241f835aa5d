"""What learners learn."""
