"""`python -m gdmaps`."""

import sys

from gdmaps.cli import main

if __name__ == "__main__":
    sys.exit(main())
