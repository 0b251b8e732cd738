"""Source patches that make ConvLab run on current Python. They are applied to the overlay's copy of each module."""

from pathlib import Path

from trippy_dst.adapters.convlab.workspace import redirect_paths
from trippy_dst.core.errors import TripPyError

_SENTENCE_TRANSFORMERS = "from sentence_transformers import SentenceTransformer, util"
PATCHES = {
    # Only few-shot retrieval needs sentence-transformers, and this module does not use torch.
    "util/unified_datasets_util.py": {
        f"{_SENTENCE_TRANSFORMERS}\nimport torch\n": "",
        "    embedder = SentenceTransformer(": f"    {_SENTENCE_TRANSFORMERS}\n    embedder = SentenceTransformer(",
    },
    "policy/rule/multiwoz/rule.py": {
        "import torch\n": "",
        'torch.device("cuda" if torch.cuda.is_available() else "cpu")': '"cpu"',
    },
    # Since Python 3.11, `random.sample` rejects dict keys.
    "policy/rule/multiwoz/policy_agenda_multiwoz.py": {"random.sample(data,": "random.sample(list(data),"},
    # Since Python 3.13, `exec` in a function cannot bind a local name, so `Database` would be undefined.
    "policy/vector/vector_base.py": {"import Database')": "import Database', globals())"},
    # `dbquery_domain` reads `confidence_thresholds`, which the constructor sets only if it is given.
    "policy/vector/vector_uncertainty.py": {
        "= use_confidence_scores\n": "= use_confidence_scores; self.confidence_thresholds = None\n"
    },
    # The evaluator joins the parts of an act with underscores, so splitting at hyphens finds no domain.
    "util/analysis_tool/analyzer.py": {"da.split('-')[0]": "da.split('_')[0]"},
}
"""For each module path, the source fragments to replace and their replacements."""


def patch_module(package_directory: Path, module_path: str) -> None:
    """Replace the link `package_directory / module_path` with a patched copy, if any patch applies to that module."""
    link_path = package_directory / module_path
    source = original_source = link_path.read_text(encoding="utf-8") if link_path.is_file() else ""
    for expected, replacement in PATCHES.get(module_path, {}).items():
        if expected not in source:
            raise TripPyError(
                f"cannot patch convlab/{module_path}: it does not contain {expected!r}. "
                "Install the supported release: `pip install --no-deps --force-reinstall convlab==3.0.1`"
            )
        source = source.replace(expected, replacement)
    source = redirect_paths(source, module_path)
    if source != original_source:
        link_path.unlink()
        link_path.write_text(source, encoding="utf-8")
