"""What every game offers to agents and learners, whether or not its rules are known."""
