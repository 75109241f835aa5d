"""Speed and memory. Run `python -m benchmarks` on a quiet machine, and compare figures within one run."""
