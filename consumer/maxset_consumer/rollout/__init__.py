"""How a deployment goes from one set of settings to another. It is all functions of the catalogue.

Every worker runs what the catalogue says. Its own settings are a proposal, which becomes the catalogue's
target once the owners of all partitions make it. Each analysis is served once its store has caught up.
"""
