"""The computations of the framework profiles. Each file runs by path in the target's interpreter,
which may be another Python version with nothing of ours installed."""
