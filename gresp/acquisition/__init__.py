"""Which runs to do next."""

# Each is a subclass of `Strategy`. They are given by name, so that listing them loads nothing.
STRATEGIES = {
    "auto": "gresp.acquisition.portfolio:Portfolio",
    "kg": "gresp.acquisition.knowledge_gradient:KnowledgeGradient",
    "ei": "gresp.acquisition.improvement:ExpectedImprovement",
    "autorsm": "gresp.acquisition.moore_schneider:AutoRSM",
    "pmax": "gresp.acquisition.moore_schneider:PMax",
    "iemax": "gresp.acquisition.moore_schneider:IEMax",
    "comax": "gresp.acquisition.moore_schneider:CoMax",
}
