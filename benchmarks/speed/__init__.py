"""Every feature timed beside its peer or a baseline. `make benchmark` runs it."""
