"""Every surface of a study: one for each response, and one for the chance that a run works."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace

import numpy as np

from gmbl.arrays import Floats
from gmbl.errors import GmblError
from gresp.experiments import Experiments
from gresp.space import Space
from gresp.surfaces.frame import Frame
from gresp.surfaces.kriging import Kriging
from gresp.surfaces.response import Response, fit_response

_LARGEST = 1e100


class Fitted:
    """Fits each named response that has a value, on the runs that have one."""

    def __init__(
        self,
        space: Space,
        experiments: Experiments,
        names: Iterable[str],
        kind: str = "auto",
        gmstring: str | None = None,
    ) -> None:
        self.space = space
        self.frame = frame = Frame(space, experiments.settings)
        self.responses: dict[str, Response] = {}
        for name in dict.fromkeys(names):
            values = experiments.column(name)
            if (rows := np.isfinite(values)).any():
                _check_size(name, values[rows])
                fit = fit_response(frame, frame.runs[rows], values[rows], kind, gmstring)
                self.responses[name] = fit
        self._success, self.log_success_where_safe = None, 0.0
        if experiments.failed.any():
            tried = ~experiments.pending
            labels = np.where(experiments.failed[tried], -1.0, 1.0)
            self._success = Kriging(frame, frame.runs[tried], labels)
            if len(worked := frame.runs[tried][labels > 0]):
                self.log_success_where_safe = float(np.quantile(self.log_success(worked), 0.8))

    def predict(self, response: str, settings: Floats) -> tuple[Floats, Floats]:
        """The mean and its deviation, in the response's own units."""
        fit = self.responses[response]
        mean, deviation = fit.surface.predict(self.frame.points(settings))
        spread = fit.warp.back(mean + deviation) - fit.warp.back(mean - deviation)
        return fit.warp.back(mean), spread / 2

    def log_success(self, points: Floats) -> Floats:
        """The log of the chance that a run at each point does not fail."""
        if self._success is None:
            return np.zeros(len(points))
        mean, deviation = self._success.predict(points)
        # The logistic curve that is closest to the normal distribution.
        return -np.logaddexp(0, -1.7 * mean / np.hypot(deviation, self._success.noise))

    def with_pending(self, points: Floats) -> "Fitted":
        later = copy(self)
        if len(points):
            later.responses = {
                name: replace(fit, surface=fit.surface.with_pending(points))
                for name, fit in self.responses.items()
            }
        return later


def _check_size(name: str, values: Floats) -> None:
    """Variances of such values would leave the range of floats."""
    size = np.abs(values).max()
    if size and not 1 / _LARGEST <= size <= _LARGEST:
        raise GmblError(
            f"{name} reaches {size:g}, and a response must reach between {1 / _LARGEST:g} and "
            f"{_LARGEST:g}. Change its units, or write 'fail' if that run failed."
        )
