"""One package for each framework. `debug/_frameworks.py` lists the modules that record and that reproduce an op."""
