"""Score any function beside the shipped model and the baselines."""

import numpy as np
from scipy.ndimage import median_filter

import octmonai


def median(codes: np.ndarray, scanner: octmonai.Scanner) -> np.ndarray:
    return median_filter(octmonai.reconstruct(codes, scanner), 3)


rows = octmonai.evaluate_restoration("demo/data", "compared", methods={"median": median}, bits=5)
print({row["method"]: round(row["psnr"], 1) for row in rows})
