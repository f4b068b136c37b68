"""Ways to split the rows into classes for EM to start from."""

from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.arrays import Array, best_assignment, choose_rows
from cwmglm_cli.core.em.e_step import Memberships
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

_LLOYD_ITERATIONS = 10
_MANY_CLASSES = 6
_MOST_COORDINATES = 200


@dataclass(frozen=True)
class Partitions:
    """(runs, rows) classes, as memberships."""

    labels: Array
    k: int

    def __call__(self, rows: Rows, numbers: Array) -> Array:
        own = self.labels[numbers, None, rows.span] == np.arange(self.k, dtype=np.int8)[:, None]
        # A trace of every row keeps each probability off 0, which EM could never leave.
        memberships: Array = own + 0.1 / self.labels.shape[1]
        return memberships


def named_by_labels(partition: Array, known: Array, k: int) -> Array:
    """The partition with its classes renumbered to agree best with the known ones."""
    agreement = np.bincount((partition.astype(np.intp) * k + known)[known >= 0], minlength=k * k)
    return np.asarray(best_assignment(-agreement.reshape(k, k))[partition], np.int8)


def random_shares(k: int, size: int, seed: int) -> Memberships:
    """Uniformly drawn memberships, scaled to sum to 1."""

    def memberships(rows: Rows, numbers: Array) -> Array:
        drawn = [np.random.default_rng([seed, n]).random((k, size))[:, rows.span] for n in numbers]
        shares: Array = drawn / np.sum(drawn, axis=1, keepdims=True)
        return shares

    return memberships


def given_memberships(model: Model) -> Memberships:
    """The user's `initial` classes or probabilities, or else known labels. A blank has no say."""
    names = model.specification.initial

    def memberships(rows: Rows, numbers: Array) -> Array:
        if model.k == 1:
            shares = np.ones((1, len(rows)))
        elif len(names) > 1:
            shares = np.nan_to_num(rows.matrix(names))
            shares /= np.maximum(shares.sum(axis=0), 1e-300)
        else:
            classes = rows.known
            if names:
                classes = model.codebook.variables[names[0]].level_numbers(rows[names[0]])
            shares = np.asarray(classes == np.arange(model.k)[:, None], float)
        return np.tile(np.maximum(shares, 1e-9), (len(numbers), 1, 1))

    return memberships


class Partitioner:
    """Draws partitions in a space of standardised coordinates that the parts supply."""

    def __init__(self, model: Model, rows: Rows, pooled: Array, rng: np.random.Generator) -> None:
        blocks = [part.coordinates(own, rows) for part, own in model.split(pooled)]
        regression = model.regression
        # Plain k-means sees the variables alone; a regression's other coordinates are derived.
        plain = sum(len(block) for block in blocks) - (len(blocks[-1]) - 1 if regression else 0)
        points = np.vstack(blocks)
        self._plain = (np.arange(len(points)) < plain)[-_MOST_COORDINATES:].astype(float)
        self._points = _standardise(points[-_MOST_COORDINATES:])
        self._weights = rows.row_weights
        self.size, self.rng = len(rows), rng

    def _relevances(self, count: int) -> Array:
        """Random weights of the coordinates: some near equal, some resting on one or two."""
        concentration = self.rng.choice([0.1, 0.3, 1.0, 3.0], (count, 1))
        weights = self.rng.gamma(concentration, size=(count, len(self._points))) + 1e-9
        weights *= np.where(self.rng.random((count, 1)) < 0.5, 0.01 + self._plain, 1.0)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _distances(self, centres: Array, relevances: Array) -> Array:
        """(runs, centres, rows) squared distances, less each row's own squared length."""
        pulled = centres * relevances[:, None]
        flat = (-2 * pulled).reshape(-1, len(self._points)) @ self._points
        distances: Array = flat.reshape(*centres.shape[:2], -1)
        distances += np.vecdot(pulled, centres)[..., None]
        return distances

    def _seeds(self, k: int, relevances: Array, spread: bool) -> Array:
        """Rows as centres; with `spread`, by k-means++."""
        count, lengths = len(relevances), relevances @ self._points**2
        nearest, centres = np.full((count, self.size), np.inf), []
        for index in range(k):
            chances = (nearest if spread else nearest > 1e-12) if index else np.ones(nearest.shape)
            cumulative = ((chances + 1e-12) * self._weights).cumsum(axis=1)
            drawn = (cumulative < self.rng.random((count, 1)) * cumulative[:, -1:]).sum(axis=1)
            centres.append(self._points[:, drawn].T)
            distances = self._distances(centres[-1][:, None], relevances)[:, 0] + lengths
            nearest = np.minimum(nearest, distances.clip(0))
        return np.stack(centres, axis=1)

    def around_centres(self, k: int, relevances: Array, iterations: int) -> Array:
        """Each row's nearest centre, after some of Lloyd's iterations."""
        centres = self._seeds(k, relevances, spread=iterations > 0)
        for _ in range(iterations):
            distances = self._distances(centres, relevances)
            members = (distances == distances.min(axis=1, keepdims=True)) * self._weights
            sizes = members.sum(axis=-1, keepdims=True)
            sums = (members.reshape(-1, self.size) @ self._points.T).reshape(centres.shape)
            centres = np.where(sizes > 0, sums / sizes, centres)
        return np.asarray(self._distances(centres, relevances).argmin(axis=1), np.int8)

    def kmeans(self, k: int, count: int) -> Array:
        """k-means on the standardised variables."""
        return self.around_centres(k, np.tile(self._plain, (count, 1)), _LLOYD_ITERATIONS)

    def random(self, k: int, count: int) -> Array:
        """Rows dealt to classes at random."""
        dealt = np.tile((np.arange(self.size) % k).astype(np.int8), (count, 1))
        return self.rng.permuted(dealt, axis=1)

    def varied(self, k: int, count: int) -> Array:
        """A mix of all the kinds, k-means first."""
        kmeans, other = -(-count // 12), count // 10
        settled = (count - kmeans - 2 * other) // 2
        loose = count - kmeans - 2 * other - settled
        batches = [self.kmeans(k, kmeans), self.random(k, other)]
        for number, iterations in ((settled, 2), (loose, 0)):
            if number:
                batches.append(self.around_centres(k, self._relevances(number), iterations))
        grown = np.zeros((other, self.size), np.int8)
        for labels in grown:
            for new in range(1, k):
                self._split(labels, labels[self.rng.integers(self.size)], new, None)
        return np.vstack([*batches, grown])

    def moved(self, posteriors: Array, densities: Array, k: int, count: int) -> Array:
        """Partitions into k classes near a solution with k - 1, k or k + 1.

        A move dissolves one class into the others, splits one in two, or does both.
        """
        held = len(posteriors)
        drawn = choose_rows(posteriors, self.rng).astype(np.int8)
        partitions = np.tile(drawn, (count, 1))
        victims = self.rng.permuted(np.tile(np.arange(held), -(-count // held)))
        # With many classes, chance seldom pairs the most redundant with the most diffuse.
        sizes = posteriors.sum(axis=1)
        redundant = np.argsort(-np.log1p(-posteriors.clip(max=1 - 1e-12)).sum(axis=1))
        diffuse = np.argsort(posteriors @ densities / sizes - np.log(sizes))
        for labels, freed in zip(partitions, victims, strict=False):
            heir, guided = None, held >= _MANY_CLASSES and self.rng.random() < 0.6
            if guided:
                freed = self._early(diffuse if k > held else redundant)
            if k <= held:
                heir = self._dissolve(labels, posteriors, freed)
            if k < held:
                labels[labels == k] = freed
            elif k > held:
                self._split(labels, freed, held, densities)
            else:
                other = (freed + self.rng.integers(1, k)) % k
                if guided:
                    other, heir = self._early(diffuse[diffuse != freed]), None
                self._split(labels, other if heir is None else heir, freed, densities)
        return partitions

    def _early(self, ranked: Array) -> int:
        return int(ranked[min(self.rng.geometric(0.35), len(ranked)) - 1])

    def _dissolve(self, labels: Array, posteriors: Array, freed: int) -> int | None:
        """Empty a class. If it went whole to its closest neighbour, that may be split anew."""
        members = np.flatnonzero(labels == freed)
        others = posteriors[:, members] + 1e-300
        others[freed] = 0
        others /= others.sum(axis=0)
        if self.rng.random() < 0.6 or not len(members):
            labels[members] = choose_rows(others, self.rng)
            return None
        labels[members] = heir = int(others.sum(axis=1).argmax())
        return heir if self.rng.random() < 0.7 else None

    def _split(self, labels: Array, source: int, new: int, densities: Array | None) -> None:
        """Give a new class one side of a plane, a ball of rows, or the worst-fitted rows."""
        members = np.flatnonzero(labels == source)
        if len(members) < 2:
            return
        points, relevance = self._points[:, members], self._relevances(1)[0]
        relevance = relevance / (points.var(axis=1) + 1e-12)
        kind, share = self.rng.random(), np.exp(self.rng.uniform(np.log(0.04), np.log(0.6)))
        if kind < 0.55:
            order = (np.sqrt(relevance) * self.rng.choice([-1, 1], len(relevance))) @ points
            share = self.rng.uniform(0.2, 0.5)
        elif kind < 0.85 or densities is None:
            order = relevance @ (points - points[:, [self.rng.integers(len(members))]]) ** 2
        else:
            order = densities[members]
        count = int(np.clip(share * len(members), min(8, len(members) // 2), len(members) - 1))
        labels[members[np.argpartition(order, count)[:count]]] = new


def _standardise(points: Array) -> Array:
    """Mean 0 and variance 1, after wild values are drawn in and blanks are put at the centre."""
    blank = ~np.isfinite(points)
    ordered = np.sort(np.where(blank, np.inf, points), axis=1)
    places = ((~blank).sum(axis=1, keepdims=True) - 1) * np.array([0.01, 0.5, 0.99])
    low, centre, high = np.take_along_axis(ordered, places.round().astype(int), 1).T[..., None]
    reach = np.where(high > low, 2 * (high - low), np.inf)
    points = np.where(blank, 0.0, (points - centre).clip(-reach, reach))
    points -= points.mean(axis=1, keepdims=True)
    standardised: Array = points / (points.std(axis=1, keepdims=True) + 1e-300)
    return standardised
