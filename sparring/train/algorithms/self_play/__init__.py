"""What a learner adds when it plays itself."""
