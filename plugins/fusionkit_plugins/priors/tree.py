"""Tree-structured sparsity over the modalities."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, Self, cast

import attrs

import fusionkit as fk
from fusionkit_plugins.priors.norms import Grouping, GroupNorm
from fusionkit_plugins.priors.tree_learning import RATIOS, best_prior, clustered, weights_by_size


def _frozen(value: Any) -> Any:
    """Nested lists, sets and arrays as tuples."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Iterable):
        return tuple(_frozen(part) for part in value)
    return value.item() if hasattr(value, "item") else value


@attrs.frozen(kw_only=True)
class Tree(GroupNorm):
    """A norm for each group in a tree of modalities: related ones share atoms.

    With neither `groups` nor `tree`, an estimator learns the groups and their weights by
    hierarchical clustering, and `encode` uses each modality alone and all together. Printing a
    fitted tree shows its groups by name.

    Parameters
    ----------
    groups : list of lists, optional
        Modality names or positions, in any order. Any two groups are nested or disjoint, and
        every modality is in one.
    weights : list of float or "cv", optional
        One for each of `groups`. By default an outermost group has 1, and any other 0.1 a
        modality, up to 0.5. "cv" gives groups of one size one weight, and chooses the
        ratio of the largest groups' weight to the smallest's from 1e-5 to 1e5 on held-out rows.
    tree : nested list, optional
        The short way to write `groups`: every list and every name in it is a group.
    ridge : float
        Adds ``ridge / 2 * |codes|^2``.
    positive : bool
        Forbids negative coefficients.
    names : tuple of str, optional
        The modalities' names. Fitting sets it.
    """

    groups: Any = attrs.field(default=None, converter=_frozen)
    weights: Any = attrs.field(default=None, converter=_frozen)
    tree: Any = attrs.field(default=None, converter=_frozen)
    names: Any = attrs.field(default=None, converter=_frozen, repr=False, eq=False)

    def __attrs_post_init__(self) -> None:
        if self.groups is not None and self.tree is not None:
            raise ValueError("Give the tree prior either groups or tree, not both.")
        if self.weights not in (None, "cv") and not isinstance(self.weights, tuple):
            raise ValueError(
                f'weights must be a list, one for each group, or "cv", not {self.weights!r}.'
            )
        for weight in self.weights if isinstance(self.weights, tuple) else ():
            fk.validators.check_number("Each of the tree's weights (none negative)", weight)
        if self.groups is not None:
            if not isinstance(self.groups, tuple) or not all(map(_is_group, self.groups)):
                raise ValueError(
                    f"groups must be lists of modality names or positions, not {self.groups!r}. "
                    "Write a nested list as tree=."
                )
            if len({type(member) for group in self.groups for member in group}) == 1:
                _check_nested(self.groups, repr)

    def fit(self, context: fk.FitContext) -> Self:
        unset = self.groups is None and self.tree is None and not isinstance(self.weights, tuple)
        if unset and context.dictionary is not None:
            groups, weights = clustered(context.dictionary)
        else:
            groups, weights = self._resolved(context.names)
        fitted = attrs.evolve(self, groups=groups, weights=weights, tree=None, names=context.names)
        if self.weights != "cv":
            return fitted
        candidates = [attrs.evolve(fitted, weights=weights_by_size(groups, r)) for r in RATIOS]
        return cast(Self, best_prior(candidates, context))

    @property
    def named_groups(self) -> dict[tuple[str, ...], float]:
        """A fitted tree's weights, by the names in each group. Parents come before children."""
        pairs = zip(*self.grouping(len(self.names)), strict=True)
        ordered = sorted(pairs, key=lambda pair: self._path(pair[0]))
        return {tuple(self.names[s] for s in group): weight for group, weight in ordered}

    def __str__(self) -> str:
        if self.names is None:
            return repr(self)
        groups = self.named_groups
        return "\n".join(
            f"{'  ' * sum(set(group) < set(other) for other in groups)}{', '.join(group)}: {w:.3g}"
            for group, w in groups.items()
        )

    def _path(self, group: Sequence[int]) -> list[Sequence[int]]:
        return sorted((g for g in self.groups if set(group) <= set(g)), key=len, reverse=True)

    def grouping(self, n_modalities: int) -> Grouping:
        return self._resolved([str(s) for s in range(n_modalities)])

    def _resolved(self, names: Sequence[str]) -> Grouping:
        if self.groups is not None:
            listed = self.groups
        else:
            listed = dict.fromkeys(_subtrees(self.tree or tuple(range(len(names)))))
        groups = [sorted(_position(member, names) for member in group) for group in listed]
        _check_nested(groups, lambda group: str([names[s] for s in group]))
        given = isinstance(self.weights, tuple)
        weights = self.weights if given else _default_weights(groups)
        if len(weights) != len(groups):
            raise ValueError(f"The tree has {len(groups)} groups, but {len(weights)} weights.")
        covered = {s for group, w in zip(groups, weights, strict=True) if w > 0 for s in group}
        for s, name in enumerate(names):
            if s not in covered:
                raise ValueError(
                    f"The groups must cover every modality, but {name!r} is in none with a "
                    "positive weight. Add it to a group."
                )
        return groups, weights


def _is_group(group: Any) -> bool:
    filled = isinstance(group, tuple) and len(group) > 0
    return filled and all(isinstance(member, str | int) for member in group)


def _subtrees(node: Any) -> Iterator[tuple[Any, ...]]:
    """The leaves under each node, children before their parent."""
    if not isinstance(node, tuple):
        yield (node,)
        return
    if not node:
        raise ValueError("The tree holds an empty list. Remove it.")
    leaves: tuple[Any, ...] = ()
    for child in node:
        below = list(_subtrees(child))
        yield from below
        leaves += below[-1]
    yield leaves


def _position(member: Any, names: Sequence[str]) -> int:
    if isinstance(member, Integral) and 0 <= int(member) < len(names):
        return int(member)
    if member in names:
        return names.index(member)
    raise ValueError(f"In the tree's groups: {fk.unknown('modality', member, names)}")


def _check_nested(groups: Sequence[Sequence[Any]], show: Any) -> None:
    for group in groups:
        if len(set(group)) < len(group):
            raise ValueError(f"The group {show(group)} holds a modality twice.")
    for one, other in itertools.combinations(groups, 2):
        if 0 < len(set(one) & set(other)) < min(len(one), len(other)):
            raise ValueError(
                f"The groups {show(one)} and {show(other)} overlap. Groups must be nested or "
                "disjoint."
            )


def _default_weights(groups: Sequence[Sequence[int]]) -> list[float]:
    return [
        min(len(group), 5) / 10 if any(set(group) < set(g) for g in groups) else 1.0
        for group in groups
    ]
