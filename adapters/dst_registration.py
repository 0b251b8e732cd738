"""Registering tracker classes as virtual subclasses of ConvLab's `DST`, without importing ConvLab."""

import sys

_tracker_classes: list[type] = []


def register_as_dst(*tracker_classes: type) -> None:
    """Register `tracker_classes`, and those of earlier calls, with `convlab.dst.DST` if ConvLab is imported.

    Only ConvLab's demo server and DSTC9 scorer check the base class, and both import `DST` before the tracker. Code
    that imports ConvLab later calls this function again, without arguments.
    """
    _tracker_classes.extend(tracker_classes)
    if module := sys.modules.get("convlab.dst.dst"):
        for tracker_class in _tracker_classes:
            module.DST.register(tracker_class)
