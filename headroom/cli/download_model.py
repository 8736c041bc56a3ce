"""`headroom download-model`: fetches the model that ranks sentences of prose."""

import click

from headroom.config import HeadroomConfig, user_file
from headroom.transforms import prose_model


@click.command("download-model")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """Download a model for ranking prose.

    NAME is a token-classification model on Hugging Face. The default is the prose_model setting, or else LLMLingua-2.
    """
    configured = HeadroomConfig.load().prose_model
    name = name or configured or prose_model.RECOMMENDED
    try:
        folder = prose_model.download(name)
    except ImportError:
        raise click.ClickException(f"This needs the ml extra: {prose_model.INSTALL}.") from None
    except (OSError, ValueError) as error:
        raise click.ClickException(f"{name} cannot be used: {prose_model.summary(error)}") from None
    click.echo(f"{name} is in {folder}")
    if name != configured:
        click.echo(f"To use it, put `prose_model: {name}` and `profile: aggressive` in {user_file()}")
