"""s2s inspect"""

from s2s_cli.cli.options import ConfigFile, Overrides


def command(config: ConfigFile, overrides: Overrides = None) -> None:
    """Show what training would make of the data: dropped pairs, overlap and lengths.

    Example: s2s inspect --config en-zh.yaml
    """
    from s2s_cli.config.loading import load_config
    from s2s_cli.training.inspection import inspect

    print("\n".join(inspect(load_config(config, overrides or []))))
