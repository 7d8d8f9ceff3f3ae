"""A plan of runs and what it can tell, as `Study.design` and `gresp design` give them."""

from collections.abc import Sequence
from dataclasses import replace

from gmbl.data.text import count, listed
from gmbl.serial import Json, to_json
from gresp.analysis.plots import plot_column, plots_name, plots_of_hard_factors
from gresp.designs.assessment import USUAL_EFFECT, Assessment, Stratum, assess
from gresp.designs.plan import fitting_kind
from gresp.designs.request import DesignRequest
from gresp.designs.rows import PlannedRows, Wishes
from gresp.reports.words import RunRows, chance_text
from gresp.runs.problem import Problem

_MOST_CHAINS, _LONGEST_CHAIN = 15, 8
_ROMAN = "I II III IV V VI VII VIII IX X XI XII XIII XIV"
_MODELS = {
    "second-order": "the second-order model",
    "interactions": "main effects and interactions, but no squares",
    "main effects": "all main effects",
}
_ASSUMED = (
    "Effects are from low to high, at p 0.05, if plots scatter as much as the runs within them. "
    "Set the hard factors anew for each plot, even where they stay the same."
)
_RESOLUTIONS = {
    3: "main effects are aliased with two-factor interactions",
    4: "main effects are clear of two-factor interactions, but those are aliased with each other",
}


class Design(RunRows):
    """A list of the new runs, each {column: setting}.

    `assessment` is of all the study's runs but the failed ones, and `remarks` put it into words.
    """

    def __init__(
        self, problem: Problem, wishes: Wishes, planned: PlannedRows, notices: Sequence[str]
    ) -> None:
        """`problem` has the new runs."""
        super().__init__(problem, planned.rows)
        runs, request, self.notices = problem.experiments, planned.request, notices
        plots = None
        if problem.hard:
            name = plot_column(problem) or plots_name(problem.hard)
            plots = plots_of_hard_factors(problem)[name][~runs.failed]
        found = assess(problem.space, runs.settings[~runs.failed], request.rng, plots)
        self.assessment = found
        done = f"{'Added' if wishes.augment else 'Wrote'} {count(len(self), 'run')}"
        done += f" to {problem.table.source}"
        if planned.mirrored:
            done += f", with {planned.mirrored} that fold the design over"
        remarks = [f"{done}. Enter each result there, or 'fail'."]
        if runs.earlier and not (request.promise or wishes.augment):
            remarks.append("The earlier studies have no say in this design.")
        remarks += [tell(found) for tell in (_model, _resolution, _aliases, _detectable)]
        remarks += [*map(_stratum, found.strata), *([_ASSUMED] if found.strata else [])]
        if request.promise:
            remarks.append("The runs lean toward the settings where the earlier studies did best.")
        elif not (wishes.kind or wishes.criterion or wishes.augment or problem.hard):
            remarks.append(_advice(found, replace(request, runs=len(self))))
        self.remarks = tuple(filter(None, remarks))

    def to_json(self) -> Json:
        return to_json({"runs": list(self), **to_json(self.assessment), "notices": self.notices})


def _model(found: Assessment) -> str:
    untried = f" No run has {listed(found.untried, 6)}." if found.untried else ""
    if found.model is None:
        return f"The runs cannot tell all main effects apart.{untried}"
    text = f"The runs can fit {_MODELS[found.model]}: {count(found.terms, 'term')}, with "
    text += f"{count(found.spare_runs, 'run')} to spare."
    return text + (f" D-efficiency {found.efficiency:.0%}." if found.efficiency else untried)


def _resolution(found: Assessment) -> str:
    partly = f"partly, by a correlation of up to {found.main_effect_correlation:.2f}"
    if found.resolution:
        meaning = _RESOLUTIONS.get(found.resolution, "no two-factor interaction has an alias")
        aside = f", {partly}" if 0 < found.main_effect_correlation < 1 else ""
        return f"Resolution {_ROMAN.split()[found.resolution - 1]}: {meaning}{aside}."
    if found.model != "main effects" or found.word_lengths is not None:
        return ""
    if not found.main_effect_correlation:
        return "Main effects are clear of all interactions and squares."
    return f"Main effects are aliased with second-order terms, {partly}."


def _aliases(found: Assessment) -> str:
    chains = [
        " = ".join(chain if len(chain) <= _LONGEST_CHAIN else [*chain[:_LONGEST_CHAIN], "..."])
        for chain in found.aliases[:_MOST_CHAINS]
    ]
    if rest := len(found.aliases) - len(chains):
        chains.append(f"and {rest:,} more, which --json lists")
    sentences = [f"Aliases: {'; '.join(chains)}."] if chains else []
    if found.lost_to_blocks:
        sentences.append(f"Lost to the blocks: {listed(found.lost_to_blocks)}.")
    return " ".join(sentences)


def _stratum(stratum: Stratum) -> str:
    text = f"Against the {stratum.count:,} {stratum.name}: {listed(stratum.factors, 8)}."
    if stratum.df is None:
        more = "--runs" if stratum.name == "runs" else "--plots"
        return f"{text} Too few are left to measure their scatter, and so to test. Raise {more}."
    return (
        f"{text} An effect of {USUAL_EFFECT} times the noise is found with a power of "
        f"{chance_text(stratum.power or 0)}, and one of {stratum.detectable:.1f} times with 80% "
        f"(error df {stratum.df:.3g})."
    )


def _detectable(found: Assessment) -> str:
    if found.strata:
        return ""
    if found.detectable is None:
        return "No run is left to measure the noise by." if found.model else ""
    return (
        f"The smallest effect that they would detect is {found.detectable:.1f} times the noise "
        "(from low to high, at p 0.05, 4 times in 5)."
    )


def _advice(found: Assessment, request: DesignRequest) -> str:
    """For a default design, which is made for a flexible surface and not for these measures."""
    if found.model == "second-order" and (found.efficiency or 0) > 0.8:
        return ""
    kind = fitting_kind(request)
    aim = "For the second-order model" if kind == "optimal" else "To find the factors that matter"
    return "" if kind == "fill" else f"{aim}, --kind {kind} makes more of as many runs."
