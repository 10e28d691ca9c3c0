import sys

from runtime_watcher.cli import main

sys.exit(main())
