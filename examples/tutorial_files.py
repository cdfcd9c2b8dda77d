"""Write the files that the tutorials start from, as people really save them."""

from pathlib import Path

import numpy as np
import pandas as pd

import chaingraph as cg

FOLDER = Path(__file__).parents[1] / "docs" / "tutorials"

students = cg.example("weck").to_frame()
(FOLDER / "students.csv").write_text(
    "Change of field of study (Weck 1991)\n\n"
    + students.to_csv(sep=";", index=False, lineterminator="\n")
    + f"Total{';' * (students.shape[1] - 1)}{students['count'].sum()}\n"
)

cohort = cg.example("nhefs", columns="sex, age, cigarettes, weight, quit, gain").to_frame()
cohort.rename_axis("id").to_csv(FOLDER / "smokers.csv", na_rep="-99", lineterminator="\n")

# Simulated: worry and fatigue are linked only through sleep, and mood only through fatigue.
rng, n = np.random.default_rng(0), 900
age, female = rng.integers(18, 80, n), rng.integers(0, 2, n)
noise = rng.normal(size=(4, n))
for item in range(1, 4):
    noise[item] = 0.6 * noise[item - 1] + 0.8 * noise[item]
latent = noise + np.array([0.4 * female, (age - 50) / 40, 0 * age, 0.2 * female])
answers = np.array(["never", "sometimes", "often", "always"])[np.digitize(latent, [-0.5, 0.5, 1.4])]
items = dict(zip(["worry", "sleep", "fatigue", "mood"], answers, strict=True))
people = pd.DataFrame({"sex": np.array(["male", "female"])[female], "age": age, **items})
people.to_csv(FOLDER / "wellbeing.csv", index=False, lineterminator="\n")
