"""Simulated tables in which the association is uniform."""

import numpy as np
from settings import Setting, compared, covers, table

UNIFORM = "[a][b][score(a) score(b)]"
STUDY = table(400, [4, 4], ["ab"], strength=0.5)
LOCAL_ODDS_RATIO = np.exp(0.5 * (2 / 3) ** 2)  # the study's scores are 2/3 apart

ASSOCIATION_TESTS = [
    Setting(
        "Uniform association against row effects: 4 × 4 table, n = 400",
        STUDY,
        compared(UNIFORM, "[b][a score(b)]"),
    ),
]

ASSOCIATION_INTERVALS = [
    Setting(
        "Uniform association, odds ratio: 4 × 4 table, n = 400",
        STUDY,
        covers(LOCAL_ODDS_RATIO, UNIFORM, "a"),
    ),
]
