"""The inverse question to a model of gmbl: which settings give a wanted output?"""
