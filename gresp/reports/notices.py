"""What every result of a study says of its runs: how they were read, and which are suspect."""

import shlex
from collections.abc import Iterator

import numpy as np

from gmbl.data.text import format_number
from gmbl.reports.suspects import Suspect
from gresp.analysis.fitted_study import FittedStudy
from gresp.analysis.slips import OddSetting
from gresp.optimization.suspects import breakthroughs
from gresp.surfaces.fitted import Surfaces
from gresp.surfaces.response import CountedFit
from gresp.surfaces.scales import AS_IT_IS

_LEFT_OUT = "It is left out, unless you --keep-outliers."
_LIKENESS = (
    (0.8, "is like this study, and guides it"),
    (0.25, "may be like this study, and guides it in part"),
    (-0.25, "is unlike this study so far, and has little or no say"),
    (-1.0, "seems the opposite of this study, and guides it in reverse"),
)


def notices_of(study: FittedStudy, surfaces: Surfaces | None) -> list[str]:
    """With no `surfaces`, the results have not been looked at."""
    of_runs = [suspect.remark for suspect in suspects_of(study, surfaces)]
    notices = [*study.table.notices, *study.declared.notices]
    if surfaces:
        notices += [
            *study.structure.notices,
            *_of_responses(study, surfaces),
            *_of_priors(surfaces),
        ]
    return notices + of_runs


def _of_responses(study: FittedStudy, surfaces: Surfaces) -> Iterator[str]:
    """The scales that were guessed, and the drifts."""
    runs, clock = study.problem.experiments, study.structure.clock
    for name, fit in surfaces.responses.items():
        if name not in runs.families and fit.transform is not AS_IT_IS:
            how = "as counts (Poisson)" if isinstance(fit, CountedFit) else "on a log scale"
            option = shlex.quote(f"{name}=normal")
            yield f"{name} is fitted {how}, which suits the runs. --family {option} overrules that."
        if fit.kriging.evidence_of_unlike_blocks and fit.surface.name.endswith("kriging"):
            yield (
                f"For {name}, the blocks differ by more than a shift. Each has its own surface, "
                "which follows the others as far as they agree."
            )
        if name in runs.ages and clock:
            middle = np.median(fit.kriging.left_out) + fit.kriging.drift * np.array([-0.5, 0.5])
            change = float(np.diff(fit.transform.inverse(middle))[0])
            undo = "" if clock.is_stated else " --drift none fits none."
            size = format_number(float(f"{change:.2g}"))
            yield (
                f"{name} drifts with {clock.name}, by about {size} from the first run to the "
                f"latest. That is fitted, and predictions are for now.{undo}"
            )
    if runs.ages and clock and clock.doubt:
        yield clock.doubt


def _of_priors(surfaces: Surfaces) -> Iterator[str]:
    for name, fit in surfaces.responses.items():
        is_replaced = fit.runs.guides and fit.surface is not fit.kriging
        if surfaces.trusted.earlier and (name not in surfaces.guides or is_replaced):
            yield f"For {name}, --prior has no say, since only kriging can follow it."
            continue
        for guide in surfaces.guides.get(name, ()):
            verdict = next(words for least, words in _LIKENESS if guide.likeness >= least)
            if guide.shows_effects:
                yield f"For {name}, {guide.source} {verdict} (likeness {guide.likeness:.2f})."
            else:
                yield f"For {name}, {guide.source} shows only noise, so it has no say."


def suspects_of(study: FittedStudy, surfaces: Surfaces | None) -> Iterator[Suspect]:
    """Settings, and then results. The remark of each is its notice."""
    problem, keeps = study.declared, study.options.keeps_outliers
    row_of = study.table.problem.lines.index
    for odd in study.odd_settings:
        counts = keeps or not odd.is_slip
        advice = "It is fitted as it stands, so check it." if counts else f"Correct it. {_LEFT_OUT}"
        cells = odd.factor or "", odd.value, "" if odd.meant is None else odd.meant
        yield Suspect(row_of(odd.line), odd.line, *cells, f"{_fault(odd)} {advice}", counts)
    if surfaces is None:
        return
    best = breakthroughs(surfaces, problem.goals)
    for run, name, value, expected, _ in surfaces.suspects:
        if keeps:
            advice = "It is fitted as it stands, so check or repeat it."
        elif run in best:
            advice = "It would be the best run. It is left out until a repeat agrees."
        else:
            advice = f"Correct or repeat it. {_LEFT_OUT}"
        line = problem.lines[run]
        remark = (
            f"Suspect run on line {line}: {name} is {format_number(value)} where the others "
            f"predict {format_number(float(f'{expected:.3g}'))}. {advice}"
        )
        yield Suspect(row_of(line), line, name, value, expected, remark, keeps)


def _fault(odd: OddSetting) -> str:
    if odd.factor is None:
        return f"Line {odd.line} misses an equality that the other runs keep to."
    far = f"Line {odd.line} has {odd.factor} = {format_number(odd.value)}, far from the other runs."
    return far if odd.meant is None else f"{far} Its results would fit {format_number(odd.meant)}."
