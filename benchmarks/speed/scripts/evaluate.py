"""evaluate ABSENT PRESENT: the held-out AUC of a Laguerre-Gauss channelized observer."""

import sys

import numpy as np
from scipy.special import eval_laguerre
from sklearn.metrics import roc_auc_score

from speed.scripts.loading import load


def channelized(absent, present, channels):
    u = channels.reshape(len(channels), -1)
    outputs = [u @ one.reshape(len(one), -1).T for one in (absent, present)]
    covariance = (np.cov(outputs[0]) + np.cov(outputs[1])) / 2
    difference = outputs[1].mean(axis=1) - outputs[0].mean(axis=1)
    return np.linalg.pinv(covariance, len(u) * np.finfo(float).eps, hermitian=True) @ difference @ u


def held_out_auc(absent, present):
    y, x = (np.arange(side) - (side - 1) / 2 for side in absent.shape[1:])
    z = 2 * np.pi * (y[:, None] ** 2 + x**2) / ((min(absent.shape[1:]) - 1) / 3) ** 2
    channels = np.stack([np.exp(-z / 2) * eval_laguerre(j, z) for j in range(5)])
    half = len(absent) // 2
    w = channelized(absent[:half], present[:half], channels)
    scores = [one[half:].reshape(half, -1) @ w for one in (absent, present)]
    return roc_auc_score(np.repeat([0, 1], half), np.concatenate(scores))


if __name__ == "__main__":
    print(held_out_auc(load(sys.argv[1]), load(sys.argv[2])))
