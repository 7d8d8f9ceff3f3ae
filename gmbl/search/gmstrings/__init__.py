"""The search over plain gmstrings: all of them, or those of a pattern."""

from gmbl.search.gmstrings.leaderboard import Entry, Leaderboard
from gmbl.search.gmstrings.run import search_gmstrings

__all__ = ["Entry", "Leaderboard", "search_gmstrings"]
