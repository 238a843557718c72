"""Conflict alerts from forecasts. `monitor.Monitor` is the way in, and `rules.Rules` holds its settings.

A forecast becomes a row of `paths`. `history` keeps each aircraft's recent rows, and `index` finds those of its
neighbours. For each pair, `minima` says how close is too close, and `geometry` how likely they are to come that close.
`conflict` turns those answers into an alert that begins, changes and ends.
"""
