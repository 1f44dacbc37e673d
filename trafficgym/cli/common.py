"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trafficgym.plugins import load_plugin

ScenarioName = Annotated[
    str, Argument(metavar="SCENARIO", help="A built-in name, a file or a folder.")
]
DemandFiles = Annotated[
    list[Path] | None,
    Option("--demand", help="Flow or route file, for a network file or a .sumocfg. Repeatable."),
]
SkipBadTrips = Annotated[
    bool, Option("--skip-bad-trips", help="Leave out trips that cannot be driven.")
]
Begin = Annotated[
    float | None, Option("--begin", help="Start of the window, in seconds on the scenario's clock.")
]
End = Annotated[float | None, Option("--end", help="End of the window, on the same clock.")]
Controllers = Annotated[
    list[str] | None,
    Option("--controller", "-c", help="A name, NAME:SETTING or a run's folder. Repeatable."),
]
ProtocolName = Annotated[str | None, Option("--protocol", help="default, colight or resco.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", help="A Python file that registers your own code.")
]
Seed = Annotated[int, Option("--seed", min=0)]


def load_plugins(paths: list[Path] | None) -> None:
    for path in paths or ():
        load_plugin(path)
