"""Illuminants, image formation and synthetic scenes."""
