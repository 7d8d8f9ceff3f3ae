"""Models of a response over the factors: a mean at every setting, and how sure it is."""

# Each is a function (kriging, observations) -> Surface, which may build on the kriging of the same
# runs. They are given by name, so that listing them loads nothing.
SURFACES = {
    "auto": "gresp.surfaces.local:blend_if_better",
    "kriging": "gresp.surfaces.kriging:kriging_alone",
    "local": "gresp.surfaces.local:tuned_local",
}
