"""Dark, white, bad pixels and spectral correction."""
