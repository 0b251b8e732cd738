import sys

from trippy_dst.cli import main

sys.exit(main())
