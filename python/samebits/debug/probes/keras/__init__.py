"""Records Keras on TensorFlow. Importing this package imports neither."""
