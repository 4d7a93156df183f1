"""The divergence debugger's view of Keras on TensorFlow. Importing this package imports neither."""
