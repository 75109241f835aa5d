"""Games and their buffers on the training device."""
