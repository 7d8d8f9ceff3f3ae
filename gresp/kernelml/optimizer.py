"""The KernelML class: options in, realizations run, results out."""

import copy
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gresp.kernelml import samplers
from gresp.kernelml.arguments import (
    Callback,
    CountedLoss,
    CycleSettings,
    check_count,
    prior_box,
    sample,
)
from gresp.kernelml.batch import Batch, Floats
from gresp.kernelml.data import KernelMLData
from gresp.kernelml.realization import realize


class KernelML:
    """Minimises `loss_calculation_fcn(X, y, W, *args)`, which scores each column of W.

    `sampler` names a pair of posterior and intermediate samplers (see `SAMPLERS`), which the
    `*_sampler_fcn` arguments override. The same `seed` gives the same search.
    """

    kmldata: KernelMLData

    def __init__(
        self,
        loss_calculation_fcn: Callback,
        prior_sampler_fcn: Callback | None = None,
        posterior_sampler_fcn: Callback | None = None,
        intermediate_sampler_fcn: Callback | None = None,
        parameter_transform_fcn: Callback | None = None,
        batch_size: int | None = None,
        *,
        mini_batch_sampler_fcn: Callback | None = None,
        sampler: str = "adaptive",
        seed: int | np.random.Generator | None = None,
    ) -> None:
        pair = samplers.named(sampler)
        self.loss_calculation_fcn = loss_calculation_fcn
        self.prior_sampler_fcn = prior_sampler_fcn or samplers.uniform_prior
        self.posterior_sampler_fcn = posterior_sampler_fcn or pair.posterior
        self.intermediate_sampler_fcn = intermediate_sampler_fcn or pair.intermediate
        self.parameter_transform_fcn = parameter_transform_fcn
        self.mini_batch_sampler_fcn = mini_batch_sampler_fcn
        self.batch_size = None if batch_size is None else check_count("batch_size", batch_size)
        self.seed = seed
        self._loaded = False

    @property
    def w(self) -> Floats:
        """The best vector ever scored. It is there after Ctrl-C too."""
        champion = self.kmldata.champion
        return (champion.points[:, 0] if champion else self.kmldata.best_weight_vector).copy()

    @property
    def loss(self) -> float:
        """The loss of `w`."""
        champion = self.kmldata.champion
        return champion.loss if champion else self.kmldata.best_loss

    @property
    def evaluations(self) -> int:
        return self.kmldata.number_of_evaluations

    @property
    def stop_reason(self) -> str:
        """Why the last realization ended: "converged", "small gain", "cycles" or "budget"."""
        return self.kmldata.stop_reason

    def load_kmldata(self, saved: KernelMLData) -> None:
        """Make the next `optimize` go on from a saved `kmldata`, which is left as it is."""
        if not isinstance(saved, KernelMLData):
            raise ValueError(f"load_kmldata needs a kmldata, not a {type(saved).__name__}")
        self.kmldata = copy.deepcopy(saved)
        self._loaded = True

    def optimize(
        self,
        X: Any,
        y: Any,
        number_of_parameters: int,
        args: Iterable[Any] = (),
        number_of_realizations: int = 1,
        number_of_cycles: int | None = None,
        update_volume: int = 10,
        number_of_random_simulations: int = 1000,
        update_volatility: float = 1,
        convergence_z_score: float = 1,
        analyze_n_parameters: int | None = None,
        update_magnitude: float | None = None,
        prior_random_samples: int | None = None,
        posterior_random_samples: int | None = None,
        prior_uniform_low: ArrayLike = -1,
        prior_uniform_high: ArrayLike = 1,
        print_feedback: bool = True,
        *,
        min_loss_per_change: float | None = None,
        max_evaluations: int | None = None,
    ) -> tuple[Floats, Floats]:
        """Search, and return each realization's parameters (a row each) and its loss."""
        settings = CycleSettings(
            number_of_cycles=number_of_cycles,
            update_volume=update_volume,
            update_volatility=update_volatility,
            update_magnitude=update_magnitude,
            analyze_n_parameters=analyze_n_parameters,
            convergence_z_score=convergence_z_score,
            min_loss_per_change=min_loss_per_change,
        )
        size = check_count("number_of_parameters", number_of_parameters)
        realizations = check_count("number_of_realizations", number_of_realizations)
        simulations = check_count("number_of_random_simulations", number_of_random_simulations)
        prior = _count_or("prior_random_samples", prior_random_samples, simulations)
        posterior = _count_or("posterior_random_samples", posterior_random_samples, simulations)
        budget = _count_or("max_evaluations", max_evaluations, 2**62)
        box = prior_box(prior_uniform_low, prior_uniform_high, size)

        data = self._starting_data(size)
        data.prior_random_samples, data.posterior_random_samples = prior, posterior
        data.prior_uniform_low, data.prior_uniform_high = box
        function, transform = self.loss_calculation_fcn, self.parameter_transform_fcn
        last_evaluation = data.number_of_evaluations + budget
        loss = CountedLoss(function, transform, (X, y), tuple(args), data, last_evaluation)
        if data.number_of_evaluations:
            self._resume(loss)

        winners = []
        for _ in range(realizations):
            winners.append(self._realization(loss, settings))
            if print_feedback:
                print(_feedback(data, winners[-1]), flush=True)
            if data.number_of_evaluations >= last_evaluation:
                break
        points, losses = zip(*winners, strict=True)
        return np.concatenate(points, axis=1).T, np.concatenate(losses)

    def _starting_data(self, size: int) -> KernelMLData:
        if not self._loaded:
            self.kmldata = KernelMLData(size, np.random.default_rng(self.seed))
        elif self.kmldata.number_of_parameters != size:
            raise ValueError(
                f"the loaded kmldata has {self.kmldata.number_of_parameters} parameters, "
                f"but number_of_parameters is {size}"
            )
        self._loaded = False
        return self.kmldata

    def _resume(self, loss: CountedLoss) -> None:
        """Score the saved best point again, since the data or the loss may have changed."""
        data = self.kmldata
        data.best_weight_vector, data.best_loss, data.champion = self.w, self.loss, None
        _rescore_best(loss)
        if self._uses_mini_batches():
            data.champion = Batch(self.w[:, None], np.array([self.loss]))

    def _realization(self, loss: CountedLoss, settings: CycleSettings) -> Batch:
        data, everything = self.kmldata, loss
        if self._uses_mini_batches():
            loss = replace(everything, rows=self._mini_batch(*everything.rows))
        if data.number_of_evaluations:
            candidates = sample("intermediate_sampler_fcn", self.intermediate_sampler_fcn, data)
            if loss is not everything:
                data.best_weight_vector = self.w
                _rescore_best(loss)
            elif not data.descent.trail:
                data.forget_history()
        else:
            candidates = sample("prior_sampler_fcn", self.prior_sampler_fcn, data)
            data.start(candidates)

        data.stop_reason = realize(loss, candidates, self.posterior_sampler_fcn, settings)
        data.realization_number += 1
        winner = Batch(data.best_weight_vector[:, None], np.array([data.best_loss]))
        if loss is not everything:
            winner = Batch(winner.points, everything.losses(winner.points))
            if data.champion is None or winner.loss < data.champion.loss:
                data.champion = winner
        return winner

    def _uses_mini_batches(self) -> bool:
        return self.batch_size is not None or self.mini_batch_sampler_fcn is not None

    def _mini_batch(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self.mini_batch_sampler_fcn is None:
            return samplers.random_rows(X, y, self.batch_size or 0, self.kmldata.random)
        rows = self.mini_batch_sampler_fcn(X, y, self.batch_size)
        if not isinstance(rows, tuple | list) or len(rows) != 2:
            found = getattr(rows, "shape", type(rows).__name__)
            raise ValueError(f"mini_batch_sampler_fcn returned {found}, expected a pair (X, y)")
        return rows[0], rows[1]


def _count_or(name: str, value: int | None, default: int) -> int:
    return default if value is None else check_count(name, value)


def _rescore_best(loss: CountedLoss) -> None:
    """Drop the losses on record if the best point no longer scores what it did."""
    data = loss.data
    now = float(loss.losses(data.best_weight_vector[:, None])[0])
    if not math.isclose(now, data.best_loss, rel_tol=1e-12):
        data.best_loss = now
        data.forget_history()
        data.descent.forget_losses()
        data.watch.forget()


def _feedback(data: KernelMLData, winner: Batch) -> str:
    return (
        f"realization {data.realization_number}: loss {winner.loss:.6g} after "
        f"{data.cycle_number} cycles ({data.stop_reason}), "
        f"{data.number_of_evaluations:,} evaluations in all"
    )
