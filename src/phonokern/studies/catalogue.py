"""The studies. Each is the module of its name, with `run(data: Path, size: int) -> Findings`."""

DEFAULT_SIZE, MIN_SIZE = 20_000, 100

STUDIES = {
    "leak": "every way of choosing centres, beside shuffled audio",
    "prospects": "the thesis's suggestions for further work, one at a time",
    "boundaries": "decision boundaries of an RBF plus a linear kernel",
    "kernels": "one kernel or two, on deltas or autocorrelations",
    "states": "SME features against stacked MFCCs, by phone and state",
    "probabilities": "votes, coupled probabilities and Gaussian mixtures",
    "reduction": "seven states or three, merged by mean or by vote",
    "recogniser": "class sizes, and SME against a monophone HMM",
    "stationarity": "how much the cepstra move within a phone",
    "vowels": "SVMs against condensed nearest neighbours (also on formants)",
    "sweep": "kernel, C, noise, overlap, imbalance, size... (also on formants)",
    "speaker-id": "polynomial SVMs on frames against Gaussian speaker models",
}
