"""Rule-based repair of MultiWOZ 2.1's labels, following the annotation conventions of MultiWOZ 2.4."""

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.labeling.mention_finder import MentionFinder
from trippy_dst.multiwoz.label_repair.acts import repair_system_acts, repair_user_acts
from trippy_dst.multiwoz.label_repair.annotated_dialogue import AnnotatedDialogue
from trippy_dst.multiwoz.label_repair.constraint_extraction import extract_constraints
from trippy_dst.multiwoz.label_repair.domain_detection import detect_domains
from trippy_dst.multiwoz.label_repair.dontcare import add_dontcare, add_unneeded_amenities, drop_ungrounded_dontcare
from trippy_dst.multiwoz.label_repair.grounding import drop_generic_hotel, drop_spurious_deletions, ground_labels
from trippy_dst.multiwoz.label_repair.normalization import normalize_labels
from trippy_dst.multiwoz.label_repair.omissions import add_missing_constraints, drop_swapped_labels
from trippy_dst.multiwoz.label_repair.references import resolve_references
from trippy_dst.multiwoz.label_repair.taxi import repair_taxi_endpoints
from trippy_dst.multiwoz.label_repair.venues import repair_venue_names

ANNOTATION_PASSES = (normalize_labels, detect_domains, extract_constraints)
# Each pass edits the dialogue in place and depends on the edits of the passes before it.
REPAIR_PASSES = (
    drop_spurious_deletions,
    drop_swapped_labels,
    add_missing_constraints,
    resolve_references,
    ground_labels,
    drop_generic_hotel,
    drop_ungrounded_dontcare,
    add_dontcare,
    add_unneeded_amenities,
    repair_venue_names,
    repair_taxi_endpoints,
    repair_system_acts,
    repair_user_acts,
)


def repair_labels(dialogue: Dialogue, mention_finder: MentionFinder) -> Dialogue:
    """Return a copy of `dialogue` with repaired states and acts. `mention_finder` must use the MultiWOZ schema."""
    annotated_dialogue = AnnotatedDialogue(dialogue, mention_finder)
    for apply_pass in (*ANNOTATION_PASSES, *REPAIR_PASSES):
        apply_pass(annotated_dialogue)
    return annotated_dialogue.to_dialogue()
