"""The commands of `geoatf-lab`. They import torch only when they run."""
