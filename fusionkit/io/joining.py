"""Putting the rows of several tables side by side."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from fusionkit._typing import Array
from fusionkit.io.cells import Rows
from fusionkit.io.dataset import Dataset, KeyColumns
from fusionkit.io.options import ReadOptions
from fusionkit.io.roles import Roles
from fusionkit.io.spellings import as_array, loosely, rare_spellings, settle
from fusionkit.io.tables import ROW
from fusionkit.views import Views


def join(tables: Sequence[Rows], options: ReadOptions) -> Dataset:
    """One sample for each id, or for each row if there are no ids."""
    keyed = any("id" in rows.roles.keys for rows in tables)
    ids, places = _by_id(tables, options) if keyed else _by_position(tables)
    matrices = {}
    for rows, place in zip(tables, places, strict=True):
        for name, matrix in rows.matrices.items():
            matrices[name] = np.full((len(ids), matrix.shape[1]), np.nan)
            matrices[name][place] = matrix
    X = views_of(matrices, [rows.roles for rows in tables])
    keys = key_columns([rows.roles for rows in tables])
    kept = np.ones(len(ids), bool)
    if keys.label:  # a list of labels may name samples that were never measured
        kept = ~np.all([np.isnan(matrix[:, 0]) for matrix in matrices.values()], axis=0)
        if not kept.all():
            X, first = X[kept], ids[int(kept.argmin())]
            warnings.warn(
                f"Left out {sum(~kept)} samples with no data, such as {first!r}.", stacklevel=2
            )
    y, groups = (_agreed(role, tables, places, kept, options) for role in ("label", "groups"))
    return Dataset(X, y, groups, ids.filter(kept), keys)


def views_of(matrices: dict[str, Array], tables: Sequence[Roles]) -> Views:
    """Matrices as `Views` that know their columns' names."""
    views = Views(matrices)
    views.columns = {name: tuple(f) for roles in tables for name, f in roles.modalities.items()}
    return views


def key_columns(tables: Sequence[Roles]) -> KeyColumns:
    """The key columns' names, as the first table to have each spells it."""
    return KeyColumns(
        **{
            role: roles.table.names[int(column)] or None
            for roles in reversed(tables)
            for role, column in roles.keys.items()
        }
    )


def numbered(count: int, first: int = 1) -> pl.Series:
    """Ids for samples that have none."""
    return pl.int_range(first, first + count, eager=True).cast(pl.String).alias("id")


def refuse_repeats(roles: Roles, keys: pl.DataFrame) -> None:
    """Raise if an id occurs twice in one table."""
    again = keys.filter(~pl.col("id").is_first_distinct())
    if len(again):
        first = keys.filter(pl.col("id") == again["id"][0])[ROW][0]
        raise ValueError(
            f"{roles.table.where(again[ROW][0])} is a duplicate of the id {again['id'][0]!r} in "
            f"row {first}. Give each sample its own id, or pass --id with the column that does."
        )


def _by_position(tables: Sequence[Rows]) -> tuple[pl.Series, list[Array]]:
    shortest, longest = (pick(tables, key=lambda rows: len(rows.keys)) for pick in (min, max))
    count = len(shortest.keys)
    if len(longest.keys) > count:
        raise ValueError(
            f"{longest.where(count)} has no partner: that file has {len(longest.keys)} rows of "
            f"data, but {shortest.roles.table.path} has {count}. Pass --id with a column that "
            "names the samples, or give every file the same rows."
        )
    _refuse_hidden_ids(tables)
    return numbered(count), [np.arange(count)] * len(tables)


def _refuse_hidden_ids(tables: Sequence[Rows]) -> None:
    """A column that numbers the samples would leak their order, and hide a wrong pairing."""
    seen: dict[str, Array] = {}
    for rows in tables:
        for name, features in rows.roles.modalities.items():
            matrix = rows.matrices[name]
            for feature, values in zip(features, matrix.T, strict=True):
                if len(values) < 5 or values[0] % 1 or len(np.unique(values)) < len(values):
                    continue
                ordered = np.sort(values)
                shared = seen.setdefault(feature, ordered)
                if shared is not ordered and np.array_equal(shared, ordered):
                    raise ValueError(
                        f"The column {feature!r} of {rows.roles.table.path} seems to name the "
                        f"samples. Pass --id {feature} to join on it, or --ignore {feature}."
                    )


def _by_id(tables: Sequence[Rows], options: ReadOptions) -> tuple[pl.Series, list[Array]]:
    known: dict[str, int] = {}
    places = []
    for rows in tables:
        if "id" not in rows.roles.keys:
            raise ValueError(
                f"{rows.roles.table.path} lacks the id column {options.keys['id']!r} that another "
                f"file has. Add it, or pass --ignore {options.keys['id']} to pair rows by order."
            )
        own = rows.keys["id"].to_list()
        unmatched = {loosely(each): each for each in sorted(known.keys() - set(own))}
        new = (each for each in own if each not in known) if unmatched else ()
        alike = {each: unmatched[loosely(each)] for each in new if loosely(each) in unmatched}
        merged = settle(alike, lambda odd: rows.where(own.index(odd)), options)  # noqa: B023
        keys = rows.keys.with_columns(pl.col("id").replace(merged)) if merged else rows.keys
        refuse_repeats(rows.roles, keys)
        places.append(np.array([known.setdefault(each, len(known)) for each in keys["id"]]))

    holders = np.bincount(np.concatenate(places))
    for rows, place in zip(tables, places, strict=True):
        table = rows.roles.table
        if len(tables) > 1 and (holders[place] == 1).all() and "label" in key_roles(tables):
            raise ValueError(
                f"{table.path} shares no id with the other files; its first is "
                f"{rows.keys['id'][0]!r}. Spell the ids alike in all of them."
            )
        if len(place) < len(known) and not table.names[int(rows.roles.keys["id"])]:
            raise ValueError(
                f"{table.path} has {len(place)} of the {len(known)} rows, and its first column "
                "has no name. If that column names the samples, call it 'id'."
            )
    return pl.Series("id", list(known), pl.String), places


def key_roles(tables: Sequence[Rows]) -> set[str]:
    """The roles that some table has a column for."""
    return {role for rows in tables for role in rows.roles.keys}


def _agreed(
    role: str, tables: Sequence[Rows], places: Sequence[Array], kept: Array, options: ReadOptions
) -> Array | None:
    """Each kept sample's label or group, on which the tables must agree."""
    if role not in key_roles(tables):
        return None
    claims = pl.concat(
        pl.DataFrame({"value": rows.keys[role], "sample": place, "table": number}).with_row_index()
        for number, (rows, place) in enumerate(zip(tables, places, strict=True))
        if role in rows.roles.keys
    ).drop_nulls()

    def where(found: pl.DataFrame) -> str:
        return tables[found["table"][0]].where(found["index"][0])

    rare = rare_spellings(claims["value"])
    if merged := settle(rare, lambda odd: where(claims.filter(value=odd)), options):
        claims = claims.with_columns(pl.col("value").replace(merged))
    first = claims.unique("sample", keep="first")
    values = pl.Series([None] * len(kept), dtype=pl.String).scatter(first["sample"], first["value"])
    noun = role.removesuffix("s")
    if len(clash := claims.filter(claims["value"] != values.gather(claims["sample"]))):
        other = first.filter(sample=clash["sample"][0])
        raise ValueError(
            f"Conflicting {noun}s for one sample: {where(clash)} has {clash['value'][0]!r}, but "
            f"{where(other)} has {other['value'][0]!r}. Correct one of them."
        )
    lacking = values.is_null().to_numpy() & kept
    for rows, place in zip(tables, places, strict=True):
        if lacking[place].any():
            raise ValueError(
                f"{rows.where(lacking[place].argmax())} has no {noun} in any file. Give it one, "
                "or delete the row."
            )
    return as_array(values.filter(kept))
