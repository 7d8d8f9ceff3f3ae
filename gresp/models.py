"""`optimize_model`: the settings at which a model of gmbl gives what is wanted."""

from typing import Unpack

from gmbl.files import FilePath
from gmbl.model import Model
from gresp.inverse.calibration import axis_of, stretches
from gresp.inverse.optimum import BestSetting, best_setting
from gresp.inverse.question import Question
from gresp.optimization.candidates import SearchEffort
from gresp.optimization.options import SearchSettings
from gresp.reports.inverse import ModelOptimum
from gresp.spec.declarations import Declaration, Keywords, from_keywords
from gresp.spec.studyspec import StudySpec


def optimize_model(
    model: Model | FilePath,
    *declarations: Declaration,
    seed: int = 0,
    search: SearchSettings | None = None,
    **keywords: Unpack[Keywords],
) -> ModelOptimum:
    """The best settings among a model's rows, as `gresp optimize MODEL.gmbl` finds them.

    Args:
        model: A `gmbl.Model`, or a .gmbl file.
        *declarations: Objects of `gresp.spec`, such as `Match("signal", 1.2)`.
        seed: Of all random choices.
        search: KernelML's settings.
        **keywords: Goals, rules and factors, as for `Study`. An input that is not named may take
            the values that the rows have.
    """
    spec = StudySpec([*declarations, *from_keywords(keywords)])
    model = model if isinstance(model, Model) else Model.load(model)
    with model.dataset.turns.reading():
        question = Question(model, spec)
        axis = axis_of(question)
        found = [] if axis is None else stretches(question, axis)
        if first := next((each for each in found if each.is_solution), None):
            best = BestSetting(first.setting, SearchEffort())
        else:
            best = best_setting(question, search or SearchSettings(), seed)
        return ModelOptimum(question, best, axis, found)
