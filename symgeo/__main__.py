"""``python -m symgeo``, the same as the ``symgeo`` command."""

import sys

from symgeo.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
