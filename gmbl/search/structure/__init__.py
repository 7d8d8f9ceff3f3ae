"""The search's part for rows that belong together. `search.py` leads its steps."""
