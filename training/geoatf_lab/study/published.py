"""The paper's own figures (its Tables 4, 7 and 9). They are from its data, which is not public."""

MDE_KM = {
    "lstm": (1.0737, 2.6741, 4.7970, 9.0075),
    "bilstm": (0.6282, 1.5337, 2.6983, 4.9422),
    "transformer": (2.8221, 2.6936, 3.2716, 5.4816),
    "itransformer": (0.5834, 0.9020, 1.5408, 3.2801),
    "patchtst": (0.2014, 0.4681, 1.0340, 2.7335),
    "flightbert": (0.2442, 0.5711, 1.0977, 2.2411),
    "geoatf": (0.1591, 0.3742, 0.7982, 1.9373),
    "without-gkfe": (0.1921, 0.4315, 0.9860, 2.6587),
    "without-abf": (0.1803, 0.4257, 0.8560, 2.0097),
}
PARAMETERS_M = {
    "lstm": 0.206,
    "bilstm": 0.211,
    "transformer": 0.617,
    "itransformer": 0.402,
    "patchtst": 0.461,
    "flightbert": 34.709,
    "geoatf": 0.900,
}
