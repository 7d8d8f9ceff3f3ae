"""Plans of runs, which depend on the study and on earlier settings, but on no results."""

MOST_RUNS, MOST_PLOTS = 10_000, 200

# Each is a function from a `DesignRequest` to settings. They are given by name, so that listing
# them loads nothing.
KINDS = {
    "fill": "gresp.designs.request:space_filling",
    "factorial": "gresp.designs.classical:factorial",
    "ccd": "gresp.designs.classical:central_composite",
    "box-behnken": "gresp.designs.classical:box_behnken",
    "plackett-burman": "gresp.designs.screening:plackett_burman",
    "dsd": "gresp.designs.screening:definitive_screening",
    "mixture": "gresp.designs.mixture:mixture",
    "optimal": "gresp.designs.optimal:optimal",
}
