"""Redirect the paths that ConvLab derives from its own location to a directory under the working directory.

ConvLab reads its configs and writes checkpoints, logs and vocabularies relative to `__file__`. In the overlay, that
location is a cache that users may delete.
"""

import re
import shutil
from functools import cache
from pathlib import Path

from trippy_dst.core.files import write_atomically

WORKSPACE_NAME = "convlab-workspace"
READ_ONLY_MODULES = (
    "__init__.py",
    "dst/rule/multiwoz/dst.py",
    "nlg/template/multiwoz/nlg.py",
    "policy/rule/multiwoz/policy_agenda_multiwoz.py",
    "task/multiwoz/goal_generator.py",
    "util/file_util.py",
    "util/multiwoz/dbquery.py",
)
"""The modules of the rule pipeline, which only read from their location and so need no workspace."""

_DATASET_LOADER = "util/unified_datasets_util.py"
_IMPORT_STATEMENT = r"^[ \t]*(?:from [\w.]+ )?import [^;\n]*"
_LOCATION_EXPRESSION = r"(?<![\w.'\"])(?:__file__|DATA_ROOT|get_root_path\(\))(?!\w)"
_IMPORT_OR_LOCATION = re.compile(f"{_IMPORT_STATEMENT}|(?P<location>{_LOCATION_EXPRESSION})", re.MULTILINE)


def redirect_paths(source: str, module_path: str) -> str:
    """Return `source` with each expression for ConvLab's location wrapped in `get_workspace_path`.

    Args:
        source: The code of one ConvLab module. Its line numbers are preserved.
        module_path: The module's POSIX path, relative to the `convlab` package.
    """
    if module_path in READ_ONLY_MODULES:
        return source

    def wrap_location(match: re.Match[str]) -> str:
        if not (location := match["location"]):
            return match[0]
        # An inline import, because a statement cannot precede a module's docstring or `__future__` imports.
        call = f"__import__('importlib').import_module({__name__!r}).get_workspace_path({location})"
        # The overlay has MultiWOZ 2.1. ConvLab downloads any other data set to the directory where it looks for it.
        return f"({location} if dataset_name == 'multiwoz21' else {call})" if module_path == _DATASET_LOADER else call

    return _IMPORT_OR_LOCATION.sub(wrap_location, source)


def get_workspace_path(overlay_path: str) -> str:
    """Return the path in the workspace that corresponds to `overlay_path`, creating the workspace on first use."""
    from trippy_dst.adapters.convlab.overlay import prepare_convlab

    overlay_directory, workspace = prepare_convlab(), Path.cwd() / WORKSPACE_NAME
    _populate_workspace(workspace, overlay_directory)
    return str(workspace / Path(overlay_path).absolute().relative_to(overlay_directory))


@cache
def _populate_workspace(workspace: Path, overlay_directory: Path) -> None:
    """Copy the overlay's directories, resources and data to `workspace`, without replacing any existing file.

    These are copies because a write to a link would change site-packages or the data directory.
    """
    for directory, subdirectories, filenames in overlay_directory.walk():
        subdirectories[:] = [name for name in subdirectories if name != "__pycache__"]
        output_directory = workspace / directory.relative_to(overlay_directory)
        output_directory.mkdir(parents=True, exist_ok=True)
        is_package = directory.is_relative_to(overlay_directory / "convlab")
        for filename in filenames:
            if not (is_package and filename.endswith(".py")) and not (output_directory / filename).exists():
                with write_atomically(output_directory / filename) as temporary_path:
                    shutil.copyfile(directory / filename, temporary_path)
