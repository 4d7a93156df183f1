"""Runs scripts again, with more detail or other settings, until the first differing op is found."""
