"""The first paper's sparse and low-rank denoisers, for pictures (row, column) in 0..1."""
