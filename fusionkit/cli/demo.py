"""`fusionkit demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

BROKEN = "top_left"


@click.command()
@click.option(
    "--save",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the data here as CSV files, for trying the other commands.",
)
def demo(save: Path | None) -> None:
    """Classify digits from four regions, break one, and find it."""
    import numpy as np
    from sklearn.model_selection import train_test_split

    import fusionkit as fk

    X, y = fk.load_digit_regions()
    train, test, y_train, y_test = train_test_split(
        X, y, train_size=200, stratify=y, random_state=0
    )
    noise = 20 * np.random.default_rng(0).standard_normal(test[BROKEN].shape)
    broken = test.replace({BROKEN: test[BROKEN] + noise})
    if save:
        parts = {"train": (train, y_train), "test": (test, y_test), "noisy": (broken, y_test)}
        _save(save, parts)
    plain, weighted = (fk.make_method(name).fit(train, y_train) for name in ("jsrc", "jsrc-w"))

    click.echo(f"Digits in {len(X.names)} regions: {len(train)} to train, {len(test)} to test.\n")
    click.echo(f"{'Accuracy':28}{'clean':>8}{f'noise in {BROKEN}':>20}")
    for title, model in [
        ("without weighting (jsrc)", plain),
        ("with weighting (jsrc-w)", weighted),
    ]:
        click.echo(
            f"  {title:26}{model.score(test, y_test):8.1%}{model.score(broken, y_test):20.1%}"
        )
    click.echo("\nMean weight")
    before, after = (weighted.explain(rows).weights.mean(axis=0) for rows in (test, broken))
    for name, clean, noisy in zip(X.names, before, after, strict=True):
        click.echo(f"  {name:26}{clean:8.2f}{noisy:20.2f}")
    if save:
        click.echo(f"\nWrote the data to {save}. Try:")
        click.echo(f"  fusionkit fit {save / 'train' / '*.csv'} -o model.fkm")
        click.echo(f"  fusionkit predict model.fkm {save / 'noisy' / '*.csv'} -o predictions.csv")


def _save(folder: Path, parts: dict[str, tuple[Any, Any]]) -> None:
    """A folder for each part, with a table for each modality and one of labels."""
    import polars as pl

    from fusionkit.io import atomic_path

    texts = {}
    for part, (X, y) in parts.items():
        prefix = "train" if part == "train" else "test"
        ids = pl.Series("id", [f"{prefix}-{row:04}" for row in range(len(X))])
        tables = {"labels": pl.DataFrame({"label": y})} | {
            name: pl.DataFrame(pixels, [f"pixel{k}" for k in range(pixels.shape[1])], orient="row")
            for name, pixels in X.items()
        }
        for name, table in tables.items():
            texts[folder / part / f"{name}.csv"] = table.insert_column(0, ids).write_csv().encode()
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text:
            raise click.ClickException(f"{path} holds other data. Choose another folder.")
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            scratch.write_bytes(text)
