"""Write data/recovery.csv: simulated follow-up of 400 patients after surgery, in three classes."""

import numpy as np
import pandas as pd

PATIENTS, MONTHS = 400, np.array([0, 1, 2, 4, 6, 9, 12])
# By class: quick recovery, lasting trouble, and relapse.
MEMBERSHIP = np.array([[0.0, 0.0], [-0.9, 0.04], [-1.3, 0.0]])  # Intercept; age less 60.
PAIN = np.array([[5.0, -0.9, 0.04], [6.5, 0.0, 0.0], [5.0, -1.0, 0.1]])  # In powers of the month.
MOBILITY = np.array([[50.0, 2.5], [42.0, 0.3], [62.0, -1.0]])
LOG_CONTACTS = np.array([[0.8, -0.2], [1.2, 0.0], [-0.3, 0.15]])
EFFECTS = np.array([[16.0, 0.4], [0.4, 0.16]])  # The covariance of mobility's intercept and slope.

rng = np.random.default_rng(15)
age = rng.normal(60, 10, PATIENTS).round()
logits = MEMBERSHIP[:, :1] + MEMBERSHIP[:, 1:] * (age - 60)
classes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)
therapy = rng.integers(2, size=PATIENTS)
powers = MONTHS ** np.arange(3)[:, None]
shape = (PATIENTS, len(MONTHS))

lines = MOBILITY[classes] + rng.multivariate_normal([0, 0], EFFECTS, PATIENTS, method="cholesky")
visits = {
    "patient": np.arange(1, PATIENTS + 1)[:, None],
    "month": MONTHS,
    "pain": rng.normal(PAIN[classes] @ powers, 1.5).clip(0, 10).round(1),
    "mobility": rng.normal(lines @ powers[:2] + 3 * therapy[:, None], 3).round(1),
    "contacts": rng.poisson(np.exp(LOG_CONTACTS[classes] @ powers[:2])),
    "age": age.astype(int)[:, None],
    "therapy": therapy[:, None],
    "group": classes[:, None] + 1,
}
table = pd.DataFrame({name: np.broadcast_to(own, shape).ravel() for name, own in visits.items()})
attended = (rng.random(shape) > 0.12) | (MONTHS == 0)
table[attended.ravel()].to_csv("data/recovery.csv", index=False, lineterminator="\n")
