"""What the machine offers: threads, memory, processes, signals and a cache."""
