"""PyTorch on samebits' kernels. Importing this package changes nothing in PyTorch."""
