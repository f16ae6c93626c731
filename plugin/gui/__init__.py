"""The dock and the settings dialog."""
