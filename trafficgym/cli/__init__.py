"""The `trafficgym` command."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from trafficgym.cli import experiments, exports, pictures, plans, scenarios
from trafficgym.cli.outputs import watch_inputs
from trafficgym.extras import MissingExtra

app = typer.Typer(
    help="Train and judge traffic-signal controllers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    experiments.train,
    experiments.evaluate,
    plans.optimise,
    experiments.sweep,
    scenarios.check,
    exports.export,
    pictures.render,
    pictures.diagram,
    pictures.calibrate,
):
    app.command()(command)
app.command("import")(scenarios.import_map)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"note: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    watch_inputs()
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(args=arguments)
        except (ValueError, OSError, MissingExtra) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
        except MemoryError:
            print("error: there is not enough memory for this", file=sys.stderr)
            sys.exit(2)
