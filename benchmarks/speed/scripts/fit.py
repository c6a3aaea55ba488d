"""fit ABSENT PRESENT READ_NOISE TEMPLATE.npy"""

import sys

import numpy as np

from speed.scripts.loading import load

absent, present = (load(path) for path in sys.argv[1:3])
mean = absent.mean(axis=0, dtype=float)
whitener = (float(sys.argv[3]) ** 2 + mean) ** -0.5
s = ((present.mean(axis=0, dtype=float) - mean) * whitener).ravel()
b = absent - mean
b *= whitener / np.sqrt(len(b) - 1)
b = b.reshape(len(b), -1)
x = s - np.linalg.solve(b @ b.T + np.eye(len(b)), b @ s) @ b
np.save(sys.argv[4], x.reshape(mean.shape) * whitener)
