"""roc SCORES.csv [CURVE.png]"""

import sys

import numpy as np
from sklearn.metrics import auc, roc_curve


def curve_and_area(truth, scores):
    x, y, _ = roc_curve(truth, scores)
    return x, y, auc(x, y)


def plot(x, y, path):
    from matplotlib.figure import Figure

    figure = Figure()
    figure.subplots().plot(x, y)
    figure.savefig(path)


if __name__ == "__main__":
    *curve, area = curve_and_area(*np.loadtxt(sys.argv[1], delimiter=",", skiprows=1).T)
    print(area)
    if sys.argv[2:]:
        plot(*curve, sys.argv[2])
