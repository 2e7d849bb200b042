"""The commands that find out the channel order of an export chain."""

import typer

channels = typer.Typer(no_args_is_help=True, help="Find out the channel order of your export chain.")
