"""Records programs that use `import samebits`."""
