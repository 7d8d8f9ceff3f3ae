"""`Study`: all that gresp does with a table of runs. Each command makes one of these calls.

It prints nothing. An answer prints as its command does, and has the command's notes as `notices`.
Each call imports what only it needs, so that every command starts quickly.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

from gmbl.data.text import CSV, Dialect, find_name
from gmbl.errors import GmblError
from gmbl.files import FilePath
from gresp.optimization.objectives import Goal
from gresp.optimization.options import SearchSettings, StudyOptions
from gresp.runs.problem import Cells
from gresp.runs.store import RunsInMemory, RunsOnDisk
from gresp.runs.table import RunsTable
from gresp.runs.told import rows_table, told_runs
from gresp.spec.arguments import Clash, require_count
from gresp.spec.declarations import Declaration, Keywords, from_keywords
from gresp.spec.studyspec import StudySpec
from gresp.spec.tables import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmbl.reports.page import Page
    from gmbl.reports.picture import Picture
    from gmbl.reports.suspects import Suspects
    from gresp.analysis.fitted_study import FittedStudy
    from gresp.reports.analysis import Analysis
    from gresp.reports.campaign import Campaign
    from gresp.reports.design import Design
    from gresp.reports.optimum import Best, TradeOffs
    from gresp.reports.predictions import Predictions
    from gresp.reports.proposals import Proposals
    from gresp.reports.ranges import Ranges
    from gresp.reports.words import RunRows


class Study:
    """Factors, goals and the runs so far.

    Args:
        path: The runs file, which is created when runs are first added and is read anew whenever
            it has changed. Without one, the study lives in memory.
        *declarations: Objects of `gresp.spec`, such as `Vary("temp", 150, 190)`.
        exists: True if the file must exist already, and False if it must not.
        seed: Of all random choices. The same seed gives the same answers.
        surface: "kriging", "local", or "auto", which goes by leave-one-out error.
        gmstring: A local model to fit instead, with a scale for each factor.
        keep_outliers: Fit runs that look like typos as they stand.
        search: KernelML's settings.
        **keywords: The same declarations by the names of the commands' options. Like options, both
            change only what they name of a study that is stored beside the runs.
    """

    def __init__(
        self,
        path: FilePath | Declaration | None = None,
        *declarations: Declaration,
        exists: bool | None = None,
        seed: int = 0,
        surface: str = "auto",
        gmstring: str | None = None,
        keep_outliers: bool = False,
        search: SearchSettings | None = None,
        **keywords: Unpack[Keywords],
    ) -> None:
        if isinstance(path, Declaration):
            declarations = (path, *declarations)
            path = None
        for other in (each for each in declarations if not isinstance(each, Declaration)):
            raise TypeError(f"After the path, Study takes objects of gresp.spec, not {other!r}.")
        self._typed = typed = StudySpec([*declarations, *from_keywords(keywords)])
        self._options = StudyOptions(
            seed, gmstring, surface, search or SearchSettings(), keep_outliers
        )
        self._store = (
            RunsInMemory(typed) if path is None else RunsOnDisk(os.fspath(path), typed, exists)
        )
        self._latest: tuple[RunsTable, FittedStudy] | None = None

    def __repr__(self) -> str:
        return f"<Study: {self.summary()}>"

    def summary(self) -> str:
        """The line in which a command says how it read the runs."""
        return self._store.table().summary

    @property
    def notices(self) -> tuple[str, ...]:
        """Of how the runs were read. Each answer has these too."""
        table = self._store.table()
        return (*self._store.rescued, *table.notices, *table.problem.notices)

    @property
    def runs(self) -> list[Cells]:
        """Each run's settings and results. A pending run has no results."""
        problem = self._store.table().problem
        return list(map(problem.run, range(len(problem.experiments))))

    def design(
        self,
        kind: str | None = None,
        runs: int | None = None,
        *,
        criterion: Literal["d", "i"] | None = None,
        blocks: int | None = None,
        plots: int | None = None,
        augment: int | None = None,
        decimal_comma: bool = False,
    ) -> Design:
        """Start the study with a plan of pending runs, in random order, or add to one.

        Args:
            kind: "fill" (the default), "factorial", "ccd", "box-behnken", "plackett-burman", "dsd",
                "mixture" or "optimal".
            runs: How many. By default the kind's usual number.
            criterion: What optimal runs make surest: "d" the coefficients, "i" the predictions.
            blocks: Split the runs into so many blocks, and number them in the block's column.
            plots: With `hard` factors, the number of whole plots. They are numbered in the group's
                column, and the default kind is "optimal".
            augment: Add so many runs to a study that has some.
            decimal_comma: Write a new file with 1,5 and semicolons.
        """
        from gresp.designs.rows import Wishes, planned_rows
        from gresp.reports.design import Design

        wishes = Wishes(kind, runs, criterion, blocks, augment, decimal_comma, plots)
        wishes.check()
        with self._store.changing():
            if augment:
                table = self._store.table()
            else:
                table = self._store.fresh_table(Dialect(";", ",") if decimal_comma else CSV)
            table.require_ranges()
            planned = planned_rows(table.problem, wishes, self._options.seed)
            notices = self.notices
            self._store.add(planned.rows)
            return Design(self._store.table().problem, wishes, planned, notices)

    def ask(
        self,
        count: int = 1,
        *,
        append: bool = True,
        strategy: str = "auto",
        disaster: float | None = None,
        pareto: bool = False,
    ) -> Proposals:
        """The next runs, chosen together.

        Args:
            count: How many.
            append: Record them as pending, until they are told.
            strategy: "auto", "ei", "kg", "autorsm", "pmax", "iemax" or "comax".
            disaster: For comax: the response that no run should be worse than.
            pareto: Choose runs that extend the front of trade-offs between the goals.
        """
        from gresp.reports.proposals import NotAdded, Proposals

        require_count("The count of runs", count)
        with self._store.changing() if append else nullcontext():
            study = self._fitted()
            proposals = Proposals(study, study.suggest(count, strategy, disaster, pareto))
            try:
                if append:
                    self._store.add(proposals)
                    proposals.added_to(study.declared.table.source)
            except GmblError as error:
                raise NotAdded(error, proposals) from error
        return proposals

    def tell(self, runs: Rows, results: Rows = None) -> None:
        """Record runs. Each completes the pending run that has its settings, or else is added.

        Args:
            runs: One run as a dict, or several. They may hold their results.
            results: Each a number or "fail", by response, or with one response bare. If both are of
                pandas, they are matched with the runs by their index.
        """
        with self._store.changing():
            self._store.add(told_runs(self._store.table().problem, runs, results))

    def best(self) -> Best:
        """The best settings that the runs support."""
        from gresp.reports.optimum import Best

        return Best(self._fitted())

    def front(self) -> TradeOffs:
        """The settings at which no goal is predicted to gain unless another loses."""
        from gresp.reports.optimum import TradeOffs

        return TradeOffs(self._fitted())

    def ranges(self) -> Ranges:
        """Operating ranges, within which a run is likely to meet the bounds on the responses."""
        from gresp.reports.ranges import Ranges

        return Ranges(self._fitted())

    def predict(self, queries: Rows, level: float = 0.95) -> Predictions:
        """Each response with its intervals, and for measured values whether they agree.

        Args:
            queries: One setting as a dict, or several.
            level: The share of cases that the intervals cover.
        """
        from gresp.reports.predictions import predict_table

        return predict_table(self._fitted(), rows_table(queries, "the queries"), level)

    def predict_batches(
        self, queries: FilePath | Sequence[str], level: float = 0.95
    ) -> Iterator[Predictions]:
        """`predict` for queries in text, a batch at a time, so that a pipe is answered as it comes.

        Args:
            queries: A datafile, "-" for standard input, or a list of texts such as "temp=170".
            level: The share of cases that the intervals cover.
        """
        from gresp.reports.predictions import predict_batches

        return predict_batches(self._fitted(), queries, level)

    def suspects(self) -> Suspects:
        """The settings and results that look like typos, and whether each still counts."""
        from gmbl.reports.suspects import Suspects
        from gresp.reports.notices import suspects_of

        study = self._fitted()
        return Suspects(suspects_of(study, study.surfaces), notices=self.notices)

    def analyze(self) -> Analysis:
        """The classical second-order analysis of each response that has a goal, or else of all."""
        from gresp.reports.analysis import Analysis

        study = self._fitted()
        return Analysis(study, self._goals_to_analyze(study))

    def graph(
        self, axes: Sequence[str] = (), *, effects: bool = False, pareto: bool = False
    ) -> Picture:
        """The surface with the runs and the optimum, and the progress by run.

        Args:
            axes: The factors to draw contours along, or three parts of a mixture. By default the
                strongest.
            effects: Draw the fit of `analyze` instead.
            pareto: Draw only the front of trade-offs.
        """
        from gresp.reports import pictures

        if sum(map(bool, (effects, pareto, axes))) > 1:
            raise Clash("Give one of --effects, --pareto and --axis: each takes no other.")
        if effects:
            return pictures.effects_picture(self.analyze())
        study = self._fitted()
        return pictures.front_picture(study) if pareto else pictures.surface_picture(study, axes)

    def plot(
        self,
        path: FilePath | None = None,
        axes: Sequence[str] = (),
        *,
        effects: bool = False,
        pareto: bool = False,
    ) -> Figure:
        """The `graph` with these arguments as a matplotlib figure.

        Args:
            path: Also write it to this .png, .svg or .pdf. Only a picture is replaced.
        """
        from gmbl.plot.figure import check_drawable

        check_drawable(path)
        return self.graph(axes, effects=effects, pareto=pareto).draw(path)

    def report(self, path: FilePath | None = None, axes: Sequence[str] = ()) -> Page:
        """The whole study as one web page, which has `html()` and `save(path)`.

        Args:
            path: Also write it to this .html file. Only an earlier report is replaced.
            axes: As for `graph`.
        """
        from gmbl.reports.page import check_page_path
        from gresp.reports.page import study_page

        if path is not None:
            check_page_path(path)
        study = self._fitted()
        page = study_page(study, self._goals_to_analyze(study), axes)
        if path is not None:
            page.save(path)
        return page

    def run(
        self,
        experiment: Sequence[str] | Callable[[Cells], Any],
        budget: int,
        *,
        jobs: int = 1,
        timeout: float | None = None,
        pending: bool = False,
        strategy: str = "auto",
        disaster: float | None = None,
        pareto: bool = False,
        env: Mapping[str, str] | None = None,
        on_run: Callable[[int, RunRows], None] = lambda number, run: None,
        on_notice: Callable[[str], None] = lambda text: None,
    ) -> Campaign:
        """Close the loop: propose a run, have it done, record it at once, and repeat.

        Args:
            experiment: The words of a command, in which each {FACTOR} is replaced by its setting
                and whose last line gives the responses. Or a function of {factor: setting} that
                returns a number, {response: number}, or "fail".
            budget: Go on until the study holds so many finished runs, earlier ones included.
            jobs: How many runs at a time.
            timeout: The seconds after which a command is ended, and its run has failed.
            pending: First do the pending runs, such as a design's.
            strategy, disaster, pareto: As for `ask`.
            env: The command's environment. By default this program's.
            on_run: Gets the number of each run as it ends, and a list that holds the run.
            on_notice: Gets each notice as it comes up, on any thread.
        """
        from gresp.acquisition.proposals import choose_strategy
        from gresp.loop.campaign import Campaigner
        from gresp.loop.program import experiment_of

        require_count("The budget", budget)
        require_count("jobs", jobs)
        lab = experiment_of(experiment, timeout, env)

        def check(table: RunsTable) -> None:
            table.require_ranges()
            table.require_goal()
            choose_strategy(strategy, disaster, pareto, table.problem.goals)
            notices.extend([*self.notices, *lab.check(table.problem)])

        notices: list[str] = []
        with self._store.for_a_loop(check) as table:
            return Campaigner(
                replace(table, notices=tuple(notices)),
                self._options,
                lambda study, count: study.suggest(count, strategy, disaster, pareto),
                on_run,
                on_notice,
            ).run(lab, budget, jobs, pending)

    def _fitted(self) -> FittedStudy:
        """It is kept until the runs change. The first answer tells of any that were rescued."""
        from gresp.analysis.fitted_study import FittedStudy

        table, rescued = self._store.table(), self._store.rescued
        if self._latest is None or self._latest[0] is not table:
            with_news = replace(table, notices=(*rescued, *table.notices))
            self._latest = table, FittedStudy(with_news, self._options)
            rescued.clear()
        return self._latest[1]

    def _goals_to_analyze(self, study: FittedStudy) -> list[Goal]:
        """Those that were typed come first. With no goals, each response is one to raise."""
        goals = [goal for goal in study.declared.goals if not goal.on_factor]
        goals = goals or [Goal(name, "maximize") for name in study.declared.responses]
        named = list(self._typed.goals) or self._typed.responses
        return sorted(goals, key=lambda goal: find_name(named, goal.response) is None)
