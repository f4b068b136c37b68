"""Random ways to divide the rows among classes."""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.base import Part
from cwmglm_cli.core.rows import Rows

_LLOYD_ITERATIONS = 10
_MOST_COORDINATES = 200
_FEWEST_IN_A_CLASS = 8
_TRIES, _MOST_SLOPES_TRIED = 200, 3


class Partitioner:
    """Draws partitions in a space of standardised coordinates that the parts supply."""

    def __init__(self, model: Model, rows: Rows, pooled: Array, rng: np.random.Generator) -> None:
        blocks = [_coordinates(part, own, rows) for part, own in model.split(pooled)]
        regression = model.regression
        # Plain k-means sees the variables alone; a regression's other coordinates are derived.
        plain = sum(len(block) for block in blocks) - (len(blocks[-1]) - 1 if regression else 0)
        points = np.vstack(blocks)
        self._plain = (np.arange(len(points)) < plain)[-_MOST_COORDINATES:].astype(float)
        self._points = _standardise(points[-_MOST_COORDINATES:])
        self._weights, self._df = rows.row_weights, model.df
        self._boundaries = self._points
        self._unlike = len(model.exchangeable) > 1 or model.specification.numbered_classes > 1
        self._normal, self._response = points[:0], None
        if model.normal and not model.normal.by_row:
            self._normal = rows.matrix(model.normal.modelled)
        if regression and not rows.visits:
            self._response = blocks[-1][0] if regression.continuous else None
            if regression.design.width > 1:
                chunks = rows.chunks(model.chunk_rows)
                self._boundaries = np.hstack([regression.design.matrix(c).leading for c in chunks])
        self._slopes = regression.design.width - 1 if regression else 0
        self.size, self.rng = len(rows), rng

    def _relevances(self, count: int) -> Array:
        """Random weights of the coordinates: some near equal, some resting on one or two."""
        concentration = self.rng.choice([0.1, 0.3, 1.0, 3.0], (count, 1))
        weights = self.rng.gamma(concentration, size=(count, len(self._points))) + 1e-9
        weights *= np.where(self.rng.random((count, 1)) < 0.5, 0.01 + self._plain, 1.0)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _distances(self, centres: Array, relevances: Array) -> Array:
        """(runs, centres, rows) squared distances, less each row's own squared length."""
        weighted = centres * relevances[:, None]
        flat = (-2 * weighted).reshape(-1, len(self._points)) @ self._points
        distances: Array = flat.reshape(*centres.shape[:2], -1)
        distances += np.vecdot(weighted, centres)[..., None]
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
        kmeans, grown, dealt = -(-count // 12), count // 10, count // 4
        settled = (count - kmeans - grown - dealt) // 2
        loose = count - kmeans - grown - dealt - settled
        batches = [self.kmeans(k, kmeans), self.random(k, dealt)]
        for labels in batches[-1][dealt // 3 :]:
            self.thin(labels)
        for number, iterations in ((settled, 2), (loose, 0)):
            if number:
                batches.append(self.around_centres(k, self._relevances(number), iterations))
        batches.append(np.zeros((grown, self.size), np.int8))
        for labels in batches[-1]:
            for new in range(1, k):
                self.split(labels, labels[self.rng.integers(self.size)], new, None)
        return np.vstack(batches)

    def thin(self, labels: Array) -> None:
        """Leave out all but a few rows for each parameter, so that chance shakes the estimates."""
        kept = min(0.5, 2 * 4 ** self.rng.random() * self._df / self.size)
        # Classes that were left with no rows would start alike, and EM could never part them.
        if kept * self.size > 4 * labels.max():
            labels[self.rng.random(self.size) > kept] = -1

    def region(self) -> Array:
        """The rows on one side of a cut in a regressor, or of two. Coordinates serve for none."""
        inside = np.ones(self.size, bool)
        # Classes that have different terms may each be better off with all of the other's rows.
        if self._unlike and self.rng.random() < 0.6:
            return inside
        for x in self.rng.choice(self._boundaries, self.rng.integers(1, 3)):
            cut = x[self.rng.integers(self.size)]
            above = cut == x.max() or (cut > x.min() and self.rng.random() < 0.5)
            inside &= x >= cut if above else x <= cut
        return inside

    def tightest(self) -> Array:
        """A few rows that crowd together, or on a line, as closely as any among some tries.

        Other starts seldom reach a tight class that lies inside a wide one. Nothing is returned
        if no variable is continuous.
        """
        count = round(_FEWEST_IN_A_CLASS * max(1, self.size / 200) ** self.rng.random())
        lines = self._response is not None and self._slopes <= _MOST_SLOPES_TRIED
        if self.size < 4 * count or not (lines or len(self._normal)):
            return np.zeros(0, np.intp)
        tries = min(_TRIES, _TRIES * 500 // self.size + 1)
        if lines and not (len(self._normal) and self.rng.random() < 0.5):
            # As in RANSAC, each line goes exactly through as many rows as it has coefficients.
            design = np.vstack([np.ones(self.size), self._boundaries[: self._slopes]]).T
            chosen, y = self.rng.integers(self.size, size=(tries, design.shape[1])), self._response
            slopes = np.linalg.pinv(design[chosen]) @ np.asarray(y)[chosen, None]
            distances = np.abs(slopes[..., 0] @ design.T - y)
        else:
            points = _standardise(self._normal)
            centres = points[:, self.rng.integers(self.size, size=tries // 4 + 1)].T
            distances = (centres**2).sum(axis=1)[:, None] - 2 * centres @ points
            distances += (points**2).sum(axis=0)
        radii = np.partition(distances, count, axis=1)[:, count]
        # A radius of 0 is a tie, on which a class could only collapse.
        best = distances[np.where(radii > 1e-12, radii, np.inf).argmin()]
        return np.argpartition(best, count)[:count]

    def split(self, labels: Array, source: int, new: int, densities: Array | None) -> None:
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
        count = int(
            np.clip(
                share * len(members), min(_FEWEST_IN_A_CLASS, len(members) // 2), len(members) - 1
            )
        )
        labels[members[np.argpartition(order, count)[:count]]] = new


def _coordinates(part: Part, pooled: Array, rows: Rows) -> Array:
    """A subject has the means of its rows' coordinates."""
    if not part.by_row:
        return part.coordinates(pooled, rows)
    each = part.coordinates(pooled, rows.each)
    means = rows.summed(np.nan_to_num(each)) / rows.summed(np.isfinite(each) * 1.0)
    # Subjects who are seen at the same times differ in those only by rounding.
    spreads = np.fmax.reduce(means, axis=1) - np.fmin.reduce(means, axis=1)
    means[spreads < 1e-9 * np.fmax.reduce(np.abs(each), axis=1)] = 0
    return np.asarray(means)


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
