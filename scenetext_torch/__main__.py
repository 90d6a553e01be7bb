import sys

from scenetext_torch.cli import main

sys.exit(main())
