import sys

from f2core.cli import main

sys.exit(main())
