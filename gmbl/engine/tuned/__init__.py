"""The engine's jobs for a tuned committee.

Every member is a linear smoother. `space` places rows and finds a query's nearest ones; `direct`
(numpy) or `compiled` gives each of those a weight; `trend` adds what a global fit says the
weighted rows lack; `member` puts these together, and `panel` blends the members.
"""
