"""`python -m measdenoise`."""

from measdenoise.cli import main

raise SystemExit(main())
