import click

import shrinkwise as sw


@click.command()
def demo() -> None:
    """Shrink a season of batting averages, and check them against the next."""
    click.echo(sw.demo.run())
