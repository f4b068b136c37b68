"""Single fills that keep the relations which a mixture's classes leave out.

Only the classes relate a category or a count to the other variables. So each variable is regressed
on what the mixture expects of it, with and without the others. If BIC favours the others, that
regression gives the fills.
"""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.imputation.exact_relations import ExactRelations, Fills
from cwmglm_cli.core.imputation.mean_matching import Donors
from cwmglm_cli.core.imputation.predictors import Predictors
from cwmglm_cli.core.imputation.single import expected_fills
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows


def corrected_fills(model: Model, theta: Array, rows: Rows, weights: Array) -> Fills:
    """The mixture's own, but for the variables that the others predict better."""
    s, fills = model.specification, expected_fills(model, theta, rows)
    if {*s.covariates} <= {*s.xnormal}:
        return fills
    predictors = Predictors(model, rows, weights > 0, s)
    # A response has its own regression, and successes have their trials.
    correctable = [
        n for n in predictors.incomplete if n != s.y and not isinstance(s.trials_of.get(n), str)
    ]
    for name in correctable:
        column, variable = predictors.columns[name], model.codebook.variables[name]
        # The other fills must not have seen this variable, or they would give it away.
        without = rows.blanked([name])
        fills_without = expected_fills(model, theta, without)
        design = predictors.design(fills_without | {name: fills[name]})
        shares, own = (
            model.posteriors(theta, without)[0],
            column.predictors[column.nearest(fills_without[name])],
        )
        mixture = np.hstack([design[:, :1], shares[1:].T, own[:, column.linear]])
        augmented = np.hstack([mixture, predictors.others(design, name)[:, 1:]])
        targets = (
            np.eye(len(column.values))[column.observed]
            if column.categorical
            else rows[name][~column.blank, None]
        )
        (_, mixture_bic), (slopes, bic) = (
            _least_squares(Donors(one, weights).take(~column.blank), targets)
            for one in (mixture, augmented)
        )
        if bic < mixture_bic:
            expected = augmented[column.blank] @ slopes
            fills[name] = (
                column.values[expected.argmax(axis=1)]
                if column.categorical
                else variable.possible(expected[:, 0])
            )
    return ExactRelations(model, rows).imposed_on(fills)


def _least_squares(donors: Donors, targets: Array) -> tuple[Array, float]:
    """The coefficients, and BIC = n log RSS + p log n. RSS sums over the targets' columns."""
    slopes, (n, width) = donors.coefficients(targets), donors.design.shape
    squares = donors.weights @ (targets - donors.design @ slopes) ** 2
    return slopes, float(n * np.log(squares.sum() + 1e-300) + width * np.log(n))
