"""The commands that look at the installation and its cache."""

import typer

from benchmarks.cli import options

cache = typer.Typer(no_args_is_help=True, help="Show or empty the cache, which IMMERSIVEFLOW_CACHE moves.")


def list_parts(
    renders: options.Renders = None, weights: options.Weights = None, config: options.Config = None
) -> None:
    """List systems and metrics, and whether each can run here."""
    from benchmarks.catalogue import catalogue

    entries = catalogue(options.settings_from(config, renders=renders, weights=weights))
    width = max(len(entry.name) for entry in entries)
    for kind in ("system", "metric"):
        typer.echo(f"{kind.capitalize()}s")
        for entry in (entry for entry in entries if entry.kind == kind):
            typer.echo(f"  {entry.name:<{width}}  {entry.state:<10}  {entry.about}")
            if entry.obstacle:
                typer.echo(f"      {entry.obstacle}")


@cache.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    from immersiveflow.core.cache import Cache

    typer.echo(Cache.default().root)
    usage = Cache.default().usage()
    usage["total"] = (sum(files for files, _ in usage.values()), sum(size for _, size in usage.values()))
    for section, (files, size) in usage.items():
        typer.echo(f"  {section:<12} {files:>7} files {size / 1e6:>10.1f} MB")


@cache.command()
def clear() -> None:
    """Empty the cache. Runs, references and renders are left alone."""
    from immersiveflow.core.cache import Cache

    Cache.default().clear()
    typer.echo(f"Emptied the cache in {Cache.default().root}.")
