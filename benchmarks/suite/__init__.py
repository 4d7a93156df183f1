"""The harness behind compare.py and report.py."""
