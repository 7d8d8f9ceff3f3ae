"""The optimum of runs that are plain arrays."""

from gresp.optimization import optimum
from gresp.optimization.options import StudyOptions

DEFAULTS = StudyOptions()


def optimize(space, goals, runs, bounds=(), options=DEFAULTS):
    return optimum.optimize(options.fit(space, runs), goals, bounds, options)
