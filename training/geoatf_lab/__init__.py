"""The `geoatf-lab` command: data sets, training and evaluation."""
