"""`python -m samebits` is the `samebits` command."""

import sys

from samebits.cli import main

sys.exit(main())
