"""A run's digest, its last line and its receipt. docs/reference/receipt.md defines them. Nothing here needs PyTorch."""
