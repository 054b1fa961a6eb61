import sys

from h5loupe.cli.main import main

sys.exit(main())
