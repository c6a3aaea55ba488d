"""Files to arrays, arrays to ensembles, and writing that is all or nothing."""
