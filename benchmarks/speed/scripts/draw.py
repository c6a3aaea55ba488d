"""draw COUNT FILE.npy"""

import sys

import numpy as np


def draw(count):
    return np.random.default_rng(0).standard_normal(count)


if __name__ == "__main__":
    np.save(sys.argv[2], draw(int(sys.argv[1])))
