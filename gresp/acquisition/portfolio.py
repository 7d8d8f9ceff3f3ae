"""The default strategy, which serves both the best run and the best recommendation.

From a list or from combinations of levels, the recommendation is almost always one of the runs, so
the two aims are one, and expected improvement serves it. On ranges they part: the knowledge
gradient runs the flanks of a peak to find its top, and improvement runs the top. There a single run
goes by the knowledge gradient, and the runs of a batch take turns.
"""

from gmbl.arrays import Floats
from gresp.acquisition.improvement import ExpectedImprovement
from gresp.acquisition.knowledge_gradient import KnowledgeGradient
from gresp.acquisition.strategy import Strategy
from gresp.optimization.candidates import Candidates
from gresp.optimization.posterior import Posterior


class Portfolio(Strategy):
    seeks_gains = True

    def next_run(self, posterior: Posterior, candidates: Candidates) -> Floats:
        improves = not posterior.space.has_ranges or (len(posterior.pending) and posterior.turn % 2)
        strategy = ExpectedImprovement() if improves else KnowledgeGradient()
        return strategy.next_run(posterior, candidates)
