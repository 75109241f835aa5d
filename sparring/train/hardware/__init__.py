"""GPUs, and training in several processes."""
