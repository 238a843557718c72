"""From reports to trails: the last few minutes of each aircraft, one sample every 15 s.

Read in this order: `records` (the parts and their names), `loop` (each report), `index` (its track), `track` (its
chain), `motion` (what fits a chain), `chain` (what is believed), `anchors` (the trail).
"""
