"""Quick looks and HTML pages."""
