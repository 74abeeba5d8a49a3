"""`gridlens embed`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gridlens.cli.app import NETWORK_PANEL, app, examples
from gridlens.cli.options import Columns, Crs, MeterMap, ModelOption, Seed, Timezone
from gridlens.cli.terminal import progress_on_stderr, publish, say


@app.command(
    rich_help_panel=NETWORK_PANEL,
    epilog=examples(
        "embed grid.json meters.csv --out views", "embed grid.json meters.csv --method pca --layer 1 --out views"
    ),
)
def embed(
    grid: Annotated[Path, Argument(help="The grid model.")],
    meters: Annotated[Path, Argument(help="The meter table.")],
    out: Annotated[Path, Option(help="The folder for embeddings.json and report.html.")],
    model: ModelOption = None,
    layer: Annotated[int | None, Option(help="0 is the input to the first layer.", show_default="the last")] = None,
    methods: Annotated[
        list[str] | None, Option("--method", help="pca, t-sne or umap. Can be repeated.", show_default="all installed")
    ] = None,
    perplexities: Annotated[
        list[int] | None, Option("--perplexity", help="Also UMAP's neighbours. Can be repeated.", show_default="200")
    ] = None,
    untrained: Annotated[bool, Option("--untrained", help="Also show the network with random weights.")] = False,
    bus: Annotated[str | None, Option(help="A bus of the area to show.", show_default="the most metered")] = None,
    truth: Annotated[Path | None, Option(help="A truth.json, to mark the buses that are really wrong.")] = None,
    samples: Annotated[int | None, Option(help="Points per bus.", show_default="up to 30")] = None,
    seed: Seed = 0,
    timezone: Timezone = None,
    columns: Columns = None,
    meter_map: MeterMap = None,
    crs: Crs = None,
) -> None:
    """Draw what a layer of the network makes of each bus, with PCA, t-SNE and UMAP."""
    from gridlens.api.embedding import PERPLEXITY, embed

    with progress_on_stderr() as progress:
        result = embed(
            grid,
            meters,
            model=model,
            layer=layer,
            methods=methods or (),  # type: ignore[arg-type]
            perplexities=perplexities or (PERPLEXITY,),
            untrained=untrained,
            bus=bus,
            truth=truth,
            samples=samples,
            seed=seed,
            progress=progress,
            timezone=timezone,
            columns=columns,
            meter_map=meter_map,
            crs=crs,
        )
        result.save(out)
    publish(result.to_dict())
    say(f"Report: {out / 'report.html'}")
