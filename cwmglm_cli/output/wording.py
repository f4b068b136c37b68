"""Terms as people read them: a factor is its variable, with its levels beneath."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cwmglm_cli.core.codebook import Codebook, Level, Regressor, Variable
from cwmglm_cli.core.parts.design import regressor_name
from cwmglm_cli.output.tables import INDENT

_POWERS = {1: "", 2: "²", 3: "³"}


class Worded(NamedTuple):
    name: str
    """Of the level, or else of the whole term."""
    group: str = ""
    """The variables whose level it is."""
    base: str = ""
    outcome: str = ""
    """The level of a categorical response that it is for."""
    variables: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        """What stands above the levels; nothing if the term has none."""
        against = f" (vs {self.base})" * bool(self.base)
        return self.group and f"{self.outcome}: " * bool(self.outcome) + self.group + against

    @property
    def line(self) -> str:
        """What stands in the term's own row."""
        if self.group:
            return INDENT + self.name
        return f"{self.outcome}: " * bool(self.outcome) + self.name

    @property
    def inline(self) -> str:
        """All in one line."""
        text = f"{self.group} = {self.name}" if self.group else self.name
        return (
            f"{self.outcome}: " * bool(self.outcome) + text + f" vs {self.base}" * bool(self.base)
        )


def level_text(variable: Variable, level: Level) -> str:
    """Its label, with its code if the label alone could mislead."""
    if level.label in ("", level.name) or level.label in variable.by_label:
        return level.label or level.name
    return f"{level.label} (code {level.name})"


class Wording:
    """With `labels`, variables go by their labels, and products are spelt as in a paper."""

    def __init__(self, codebook: Codebook, y: str | None, labels: bool = False) -> None:
        self._variables, self._labels = codebook.variables, labels
        self._equations: dict[str, Sequence[Regressor]] = {
            **{"glm": codebook.regressors, "inflate": codebook.inflate, "dydx": codebook.columns},
            **{"dispersion": codebook.dispersion, "concomitant": codebook.concomitants},
        }
        levels = (
            Regressor(((name, i),))
            for name, v in self._variables.items()
            for i in range(len(v.levels))
        )
        plain = (Regressor(((name, None),)) for name in self._variables)
        self._columns = {
            regressor_name(column, self._variables)[0]: column
            for column in (*levels, *plain, *codebook.columns, Regressor())
        }
        self._outcomes = {
            f"{level.name}{tail}:": level_text(response, level)
            for response in filter(None, [self._variables.get(y or "")])
            for level in response.levels
            for tail in ("", f".{y}")
        }
        self._label_counts = Counter(v.label for v in self._variables.values())
        self._bases: dict[tuple[str, str], str] = {}

    def __call__(self, block: str, term: str) -> Worded:
        if block in ("cov", "random"):
            return self._covariance(term)
        # A dispersion or a cut point may have the name of a variable.
        is_own_name = block in ("prior", "cut") or (
            block == "dispersion" and not self._equations[block]
        )
        if term in self._columns and not is_own_name:
            return self._column(block, self._columns[term])
        for prefix in (prefix for prefix in self._outcomes if term.startswith(prefix)):
            return self(block, term.removeprefix(prefix))._replace(outcome=self._outcomes[prefix])
        return Worded(term.capitalize() if self._labels and block == "dispersion" else term)

    def _covariance(self, term: str) -> Worded:
        pairs = ((term[:i], term[i + 1 :]) for i, letter in enumerate(term) if letter == ",")
        for pair in (pair for pair in pairs if all(side in self._columns for side in pair)):
            sides = [self._column("", self._columns[side]) for side in dict.fromkeys(pair)]
            name = f"{'var' if len(sides) == 1 else 'cov'}({', '.join(s.inline for s in sides)})"
            return Worded(name, variables=tuple(v for side in sides for v in side.variables))
        return Worded(term)

    def _column(self, block: str, column: Regressor) -> Worded:
        factors = ((self._variables[name], i) for name, i in column.atoms if i is not None)
        levels = [level_text(variable, variable.levels[i]) for variable, i in factors]
        if self._labels:
            powers = Counter(name for name, _ in column.atoms).items()
            names = (self.variable(name) + _POWERS.get(d, f"^{d}") for name, d in powers)
            whole = " × ".join(names) or "Intercept"
        else:
            mark = "c." * (len(column.atoms) > 1)
            whole = "#".join(mark * (i is None) + name for name, i in column.atoms) or "_cons"
        if not levels:
            return Worded(whole, variables=column.variables)
        base = self._base(block, column.atoms[0][0]) if len(column.atoms) == 1 else ""
        return Worded(
            (" × " if self._labels else " # ").join(levels), whole, base, "", column.variables
        )

    def variable(self, name: str) -> str:
        """Its label if that is wanted, or else its name; both if another has the same label."""
        if not (label := self._labels and self._variables[name].label):
            return name
        return label + f" ({name})" * (self._label_counts[label] > 1)

    def _base(self, block: str, name: str) -> str:
        """The level that the block's equation leaves out, if there is just one."""
        if (block, name) not in self._bases:
            held = {c.atoms[0][1] for c in self._equations.get(block, ()) if c.variables == (name,)}
            absent = [v for i, v in enumerate(self._variables[name].levels) if i not in held]
            is_base = len(absent) == 1 or block == "dydx"
            self._bases[block, name] = (
                level_text(self._variables[name], absent[0]) if absent and is_base else ""
            )
        return self._bases[block, name]
