"""Puts samebits' kernels, and refusals, into PyTorch's dispatcher."""
