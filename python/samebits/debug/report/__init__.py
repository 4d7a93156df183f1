"""The difference between two traces, as text, JSON, an HTML page or a reproducer."""
