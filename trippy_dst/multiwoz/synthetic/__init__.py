"""Template-based generation of labelled dialogues for phenomena that are rare in MultiWOZ."""

from trippy_dst.multiwoz.synthetic.generator import generate_dialogues

__all__ = ["generate_dialogues"]
