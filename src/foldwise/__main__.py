from foldwise.cli import main

raise SystemExit(main())
