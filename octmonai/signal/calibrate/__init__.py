"""Finding a scanner's k-linearisation and dispersion from its own recordings."""
