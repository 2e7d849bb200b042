"""The commands that look at the installation and its cache."""

import typer

from benchmarks.cli import options

cache = typer.Typer(
    no_args_is_help=True, help="Show, trim or empty the cache, which IMMERSIVEFLOW_CACHE moves."
)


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
    """Show where the cache is, what it holds, and its size bound."""
    from immersiveflow.core.cache import LIMIT_VARIABLE, Cache, limit_gb

    typer.echo(Cache.default().root)
    usage = Cache.default().usage()
    usage["total"] = (sum(count for count, _ in usage.values()), sum(size for _, size in usage.values()))
    for section, (count, size) in usage.items():
        typer.echo(f"  {section:<12} {count:>7} entries {size / 1e6:>10.1f} MB")
    typer.echo(f"Size bound: {limit_gb():g} GB; {LIMIT_VARIABLE} changes it.")


@cache.command()
def trim() -> None:
    """Bring the cache within its size bound now, and remove what killed runs left in it."""
    from immersiveflow.core.cache import Cache

    typer.echo(f"The cache in {Cache.default().root} now holds {Cache.default().trim() / 1e6:.1f} MB.")


@cache.command()
def clear() -> None:
    """Empty the cache. Runs, references and renders are left alone, and so is what a live run uses."""
    from immersiveflow.core.cache import Cache

    left = Cache.default().clear()
    spared = f", but for {left / 1e6:.1f} MB that is in use or cannot be removed" if left else ""
    typer.echo(f"Emptied the cache in {Cache.default().root}{spared}.")
