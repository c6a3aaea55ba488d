"""score TEMPLATE.npy CASES SCORES.csv"""

import sys

import numpy as np

from speed.scripts.loading import load

template, cases = np.load(sys.argv[1]), load(sys.argv[2])
np.savetxt(sys.argv[3], cases.reshape(len(cases), -1) @ template.ravel())
