"""From the public Paris recording to a score and a plot. docs/python.md says where to get the file."""

import pandas as pd

import geoatf

states = pd.read_json("quickstart.json.gz", dtype={"icao24": str})  # or a path, or any other table
points = geoatf.forecast(states, truth=True).to_pandas()

test = points[(points["rank"] == 0) & (points["time"] >= 1633615800)]  # the model was trained on what is earlier
errors_km = test.groupby("ahead_s")[["error_m", "dead_reckoning_error_m"]].mean() / 1000
print(errors_km.loc[[15, 60, 120, 240]].round(2).rename(columns=lambda name: name.replace("_m", "_km")))

geoatf.plot(points, "AFR1753").savefig("flight.png")
