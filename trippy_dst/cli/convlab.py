"""Run one of ConvLab's own scripts with its data and patches. Its output goes to convlab-workspace/."""

import argparse
import sys
from pathlib import Path


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("module", metavar="MODULE", help="the script, such as convlab.policy.ppo.train")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own arguments")


def run(options: argparse.Namespace) -> None:
    from trippy_dst.adapters.convlab.scripts import run_convlab_script

    # As with `python -m`, a config can name a class in the working directory.
    sys.path.append(str(Path.cwd()))
    run_convlab_script(options.module, options.arguments)
