"""`nodeflow models`: lists the plugins' pretrained models, and downloads them."""

import click


@click.command("models")
@click.option("--download", is_flag=True, help="Download the models that are not installed.")
def list_models(download: bool) -> None:
    """List the pretrained models, with their source, licence and installation status."""
    from nodeflow.cli.terminal import Terminal
    from nodeflow.plugins.registry import get_installed_registry
    from nodeflow.sdk import context

    for model in get_installed_registry().collect_hook_results("nodeflow_models"):
        with context.use_context(context.Context(listener=Terminal())):
            path = model.fetch_path() if download else model.find_path()
        click.echo(f"{model.name}: {model.description}")
        click.echo(f"  Source:  {model.url}")
        click.echo(f"  Licence: {model.licence}")
        click.echo(f"  State:   {f'installed at {path}' if path else 'not installed'}")
