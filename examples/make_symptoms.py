"""Write data/symptoms.csv: a simulated questionnaire of 900 patients, from three known classes."""

import numpy as np
import pandas as pd

PATIENTS = 900
# By class: few symptoms, physical symptoms, and distress.
MEMBERSHIP = np.array([[0.0, 0.0], [-0.5, 0.05], [-1.0, -0.03]])  # Intercept; age less 50.
SYMPTOMS = {
    "pain": [0.15, 0.85, 0.35],
    "stiffness": [0.10, 0.75, 0.20],
    "fatigue": [0.20, 0.70, 0.80],
    "insomnia": [0.15, 0.35, 0.75],
    "worry": [0.10, 0.15, 0.85],
    "sadness": [0.08, 0.15, 0.70],
}
SICK_DAYS = np.array([3.0, 8.0, 12.0])

rng = np.random.default_rng(1)
age = rng.normal(50, 12, PATIENTS).round()
logits = MEMBERSHIP[:, :1] + MEMBERSHIP[:, 1:] * (age - 50)
classes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)

answers = {name: rng.binomial(1, np.array(shares)[classes]) for name, shares in SYMPTOMS.items()}
table = pd.DataFrame(answers).assign(
    age=age.astype(int), sickdays=rng.poisson(SICK_DAYS[classes]), group=classes + 1
)
table.to_csv("data/symptoms.csv", index=False, lineterminator="\n")
