"""Gaussian random fields over an image: anomaly detection, and the fusion of two resolutions."""
