"""Running one of ConvLab's own scripts, such as PPO training, inside the overlay."""

import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from trippy_dst.adapters.convlab.overlay import prepare_convlab
from trippy_dst.core.errors import InputError

_CONFIG_OPTION = "--config_name"


def run_convlab_script(module_name: str, arguments: Sequence[str]) -> None:
    """Run a ConvLab module as `python -m` would, after `prepare_convlab`.

    Args:
        module_name: The script's module, such as `convlab.policy.ppo.train`.
        arguments: The script's command-line arguments. `--config_name` also accepts the path of a `.json` file.
    """
    module_path = prepare_convlab() / f"{module_name.replace('.', '/')}.py"
    if not module_name.startswith("convlab.") or not module_path.is_file():
        raise InputError(f"ConvLab has no script {module_name!r}: give a module such as convlab.policy.ppo.train")
    original_argv, sys.argv = sys.argv, [module_name, *_resolve_config_path(arguments)]
    try:
        # With `alter_sys`, the script is `__main__`, from which its worker processes unpickle their target function.
        runpy.run_module(module_name, run_name="__main__", alter_sys=True)
    finally:
        sys.argv = original_argv


def _resolve_config_path(arguments: Sequence[str]) -> list[str]:
    """Make a `--config_name` file absolute and drop its suffix, since ConvLab opens `configs / f"{name}.json"`."""
    resolved: list[str] = []
    for argument in arguments:
        if argument.startswith(f"{_CONFIG_OPTION}="):
            resolved.append(_CONFIG_OPTION)
            argument = argument.partition("=")[2]
        if resolved[-1:] == [_CONFIG_OPTION] and argument.endswith(".json"):
            argument = str(Path(argument).expanduser().absolute()).removesuffix(".json")
        resolved.append(argument)
    return resolved
