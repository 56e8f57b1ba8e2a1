"""`fusionkit demo`."""

import click

BROKEN = "top_left"


@click.command()
def demo() -> None:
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
