"""The same as `trafficgym train`, with the research agents in agents/ registered."""

import sys
from pathlib import Path

from trafficgym.cli import main

if __name__ == "__main__":
    agents = sorted(Path(__file__).parent.glob("agents/*.py"))
    main(["train", *(f"--plugin={path}" for path in agents), *sys.argv[1:]])
