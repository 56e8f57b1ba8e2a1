"""`fusionkit predict`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from fusionkit.cli.console import progress, say
from fusionkit.cli.options import OUTPUT, DataFiles, check_output, data_options, json_option


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    help="A .csv, .tsv, .parquet or .json file.  [default: print CSV]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Predict on this Dask cluster.")
@json_option
@data_options
def predict(
    model: Path,
    data: DataFiles,
    output: Path | None,
    scheduler: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Label DATA with a saved MODEL.

    DATA is laid out as for `fusionkit fit`, and modalities may be missing. The model remembers
    the names of the id, label and groups columns.
    """
    from fusionkit.io.atomic import atomic_path
    from fusionkit.io.model_file import load_with_keys
    from fusionkit.io.predictions import SUFFIXES, prediction_batches, write_frames
    from fusionkit.io.reading import read_batches

    output = None if output == Path("-") else output
    if output:
        check_output(output, data, [model])
        if output.suffix.lower() not in SUFFIXES:
            raise click.ClickException(f"Cannot write {output}. Use .csv, .tsv, .parquet or .json.")
        _refuse_to_replace_data(output)
    fitted, keys = load_with_keys(model)
    batches = read_batches(data, like=fitted, remembered=keys, **reading)
    counts = {"rows": 0, "rejected": 0}
    frames = _counted(prediction_batches(fitted, batches, scheduler), counts)
    if output is None:
        write_frames(frames, sys.stdout.buffer, ".json" if as_json else ".csv")
        sys.stdout.buffer.flush()
    else:
        with atomic_path(output) as scratch, scratch.open("wb") as file:
            write_frames(frames, file, output.suffix.lower())
        summary = json.dumps({"predictions": str(output), **counts})
        click.echo(summary if as_json else f"Wrote {counts['rows']:,} predictions to {output}")
    if counts["rejected"]:
        say(f"Warning: {counts['rejected']:,} of {counts['rows']:,} rows are marked as rejected.")


def _refuse_to_replace_data(output: Path) -> None:
    """`-o *.csv`, or a forgotten name after -o, makes a data file the output."""
    if output.is_file() and output.stat().st_size and output.suffix.lower() in (".csv", ".tsv"):
        with output.open("rb") as file:
            first, second = file.readline(), file.readline()
        if second and b"confidence" not in first:
            raise click.ClickException(
                f"{output} holds a table other than predictions. Choose another name, or delete it."
            )


def _counted(frames: Iterable[Any], counts: dict[str, int]) -> Iterator[Any]:
    with progress(desc="Predicting", unit=" rows") as bar:
        for frame in frames:
            counts["rows"] += len(frame)
            counts["rejected"] += frame["rejected"].sum()
            bar.update(len(frame))
            bar.clear()
            yield frame
            bar.refresh()
