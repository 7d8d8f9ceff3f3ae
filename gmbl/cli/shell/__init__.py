"""The habits that the `gmbl` and `gresp` command lines share.

Loading this package imports click, but neither numpy nor rich: help must come at once.
"""
