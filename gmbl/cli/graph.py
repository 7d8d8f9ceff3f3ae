from typing import Any

from gmbl.cli.loading import load_model
from gmbl.cli.options import data_options, group_option, model_options
from gmbl.cli.shell.command import command
from gmbl.cli.shell.output import show_picture
from gmbl.cli.shell.parameters import out_option


@command
@out_option
@group_option
@model_options
@data_options
def graph(out: str | None, **options: Any) -> None:
    """Draw each input's effect, and the residuals.

    Each curve comes with its 95% interval, and follows the rows also where inputs go together. The
    two most important inputs also get contours. See 'gmbl help plots'.

    \b
      gmbl graph model.gmbl
      gmbl graph data.csv --model model.json --out fit.png
    """
    show_picture(load_model(options).graph(options["seed"]), out)
