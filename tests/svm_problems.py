"""Seeded problems for the SVM tests, and their dual objective worked out by NumPy."""

from itertools import combinations

import numpy as np
from scipy import sparse


def clouds(rows=300, features=5, classes=3, seed=0, spread=1.0):
    """Overlapping classes: X, y and as many new rows."""
    rng = np.random.default_rng(seed)
    centres, y = rng.normal(0, spread, (classes, features)), rng.permutation(rows) % classes
    X, new = centres[y] + rng.normal(size=(2, rows, features))
    return X, y, new


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def objectives(svc, gram):
    """Each pair's dual objective, from attributes that scikit-learn's SVC has too."""
    table, owners = dense(svc.dual_coef_), np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    gram, found = gram[np.ix_(svc.support_, svc.support_)], []
    for a, b in combinations(range(len(svc.classes_)), 2):
        beta = np.where(owners == a, table[b - 1], 0) + np.where(owners == b, table[a], 0)
        found.append(abs(beta).sum() - beta @ gram @ beta / 2)
    return np.array(found)
