"""Converting the tracked state to the last user turn's input for each domain, and selecting the domain in focus."""

from collections import defaultdict
from typing import Any

from rapidfuzz.fuzz import partial_ratio

from trippy_dst.core.dialogue import DONTCARE, Act, BeliefState, split_slot_key
from trippy_dst.core.normalization import make_match_key, split_words
from trippy_dst.core.schema import Slot, flatten_belief_state, split_identifier
from trippy_dst.pipelines.chat.context import DialogueContext, get_last_utterance
from trippy_dst.pipelines.chat.domain_policy import DomainInput
from trippy_dst.pipelines.chat.negation import find_excluded_values
from trippy_dst.pipelines.chat.user_intents import (
    UserIntent,
    contains_phrase,
    detect_intents,
    find_ordinal_index,
    split_property_questions,
)

MIN_CONFIDENCE = 0.7
"""A value with lower confidence is confirmed before it is booked, even if the user requests the booking."""
_MIN_SIMILARITY = 75


class TurnInterpretation:
    """The last user turn of the ConvLab state `state`, interpreted in `context`."""

    def __init__(self, state: dict[str, Any], context: DialogueContext) -> None:
        self._context, self._policies = context, context.domain_policies
        self.text = get_last_utterance(state)
        acts = [Act(*(str(part).lower() for part in act)) for act in state["user_action"]]
        task_intent = split_identifier(state.get("intent") or "").split()

        self.belief: BeliefState = flatten_belief_state(state["belief_state"])
        self.retractions: BeliefState = {}
        """The correct value of each slot that the tracker filled from a negation or a question."""
        self.stale_values: set[tuple[str, str]] = set()
        self.intents = detect_intents(self.text, {act.intent for act in acts})
        self.inputs: dict[str, DomainInput] = defaultdict(DomainInput)
        self._read_values(acts, state.get("changes", {}))
        self._read_requests(acts)
        mentioned_domains = self._find_mentioned_domains(acts)
        self.domain_in_focus = self._select_domain(mentioned_domains, task_intent, has_acts=bool(acts))
        """The domain that asks the next question; '' if there is none yet."""
        self._drop_unlikely_inputs(mentioned_domains)
        if self.domain_in_focus:
            self._resolve_coreferences()
            self._read_selection()
            for domain in list(self.inputs):
                self._read_exclusions(domain)
                self._read_questions(domain)
        if (
            "book" in task_intent
            and self.domain_in_focus in task_intent
            and not (self.intents or context.requested_slots)
        ):
            self.intents.add(UserIntent.DISCUSS_BOOKING)

    @property
    def is_informative(self) -> bool:
        return any(user_input.is_informative for user_input in self.inputs.values())

    def _read_values(self, acts: list[Act], changes: dict[str, Any]) -> None:
        informs, context = (act for act in acts if act.intent == "inform"), self._context
        restated = {
            act.slot_key for act in informs if act.slot_key in context.requested_slots or self._is_mentioned(act.value)
        }
        for domain, policy in self._policies.items():
            for slot in policy.table.slots.values():
                value = self.belief.get(slot.key, "")
                is_unchanged = value in (context.belief.get(slot.key, ""), context.retractions.get(slot.key))
                if is_unchanged and not (value and slot.key.lower() in restated):
                    continue
                if (slot.key, make_match_key(value)) in context.stale_values and not self._is_supported(slot, value):
                    self.retractions[slot.key] = context.get_previous_value(slot.key)
                    continue
                if slot.name == policy.table.title_column:
                    self._read_title(slot, value)
                    continue
                self.inputs[domain].values[slot.name] = self._resolve_value(slot, value)
                if slot.key in changes and (changes[slot.key]["confidence"] or 0) < MIN_CONFIDENCE:
                    self.inputs[domain].low_confidence_slots.add(slot.name)

    def _is_supported(self, slot: Slot, value: str) -> bool:
        """Return whether the utterance mentions `value`, or the boolean `slot`."""
        keywords = self._context.settings.get_slot_settings(slot.domain, slot.name).keywords
        return contains_phrase(self.text, slot.name, *keywords) if slot.kind == "boolean" else self._is_mentioned(value)

    def _read_requests(self, acts: list[Act]) -> None:
        for act in acts:
            if act.domain in self._policies and (act.intent == "request" or not act.slot):
                names = self._policies[act.domain].table.requestable_slots
                name = next((name for name in names if name.lower() == act.slot), act.slot)
                self.inputs[act.domain].requests += [name] if name else []

    def _read_title(self, slot: Slot, value: str) -> None:
        if value in ("", DONTCARE) or self._is_ignored(slot, value) or self._parse_domain_name(value):
            return
        # Only the database knows that an unfamiliar name is a restaurant's and not a hotel's.
        for owner in (self._policies[slot.domain], *self._policies.values()):
            if row := owner.table.find_row_by_title(value):
                # The state may contain the title of an earlier offer.
                if row == owner.row or self._is_mentioned(value):
                    self.inputs[owner.table.domain].named_row = row
                return
        if self._is_mentioned(value):
            self.inputs[slot.domain].unknown_title = value

    def _read_selection(self) -> None:
        """Read an ordinal, or a title that the tracker missed, as the selection of a listed row."""
        policy, user_input = self._policies[self.domain_in_focus], self.inputs[self.domain_in_focus]
        user_input.ordinal_index = find_ordinal_index(self.text)
        titles = {title: row for row in policy.listed_rows if (title := row.cells.get(policy.table.title_column))}
        if len(rows := [row for title, row in titles.items() if contains_phrase(self.text, title)]) == 1:
            user_input.named_row = user_input.named_row or rows[0]

    def _read_exclusions(self, domain: str) -> None:
        """Read negated values as exclusions, whether or not the tracker filled a slot with them."""
        table, user_input = self._policies[domain].table, self.inputs[domain]
        for name, slot in table.slots.items():
            if slot.kind != "text" or name == table.title_column:
                continue
            tracked = self.belief.get(slot.key, "")
            # The tracker's own value counts only in a column: free text such as "no hot water" may contain a negation.
            forms = [*slot.values, *slot.aliases, *table.list_values(name), *[tracked] * (name in table.search_slots)]
            if excluded := {slot.aliases.get(form, form) for form in find_excluded_values(self.text, forms)}:
                user_input.exclusions[name] = excluded
                excluded_keys, previous = set(map(make_match_key, excluded)), self._context.get_previous_value(slot.key)
                self.stale_values |= {(slot.key, key) for key in excluded_keys}
                if make_match_key(tracked) in excluded_keys:
                    user_input.values.pop(name, None)
                    self.retractions[slot.key] = "" if make_match_key(previous) in excluded_keys else previous
        for row in filter(None, (user_input.named_row, self._policies[domain].row)):
            title = row.cells.get(table.title_column, "")
            if find_excluded_values(self.text, [title, *split_words(title)[:1]]):
                user_input.exclusions.setdefault(table.title_column, set()).add(title)
                user_input.named_row = None if row == user_input.named_row else user_input.named_row

    def _read_questions(self, domain: str) -> None:
        """Read a question about the offer as requests, and never as constraints."""
        policy, user_input = self._policies[domain], self.inputs[domain]
        table, (question, statement) = policy.table, split_property_questions(self.text)
        keywords = {
            name: self._context.settings.get_slot_settings(domain, name).keywords
            for name in (*table.slots, *table.columns)
        }
        user_input.mentioned_slots = [
            name for name in keywords if contains_phrase(self.text, split_identifier(name), *keywords[name])
        ]
        if policy.row is None:
            return
        for name, value in list(user_input.values.items()):
            is_asked = name in user_input.requests or (
                question and not contains_phrase(statement, value, name, *keywords[name])
            )
            if name in table.search_slots and is_asked:
                del user_input.values[name]
                self.stale_values.add((table.slots[name].key, make_match_key(value)))
                user_input.requests.append(name)
                self.retractions[table.slots[name].key] = self._context.get_previous_value(table.slots[name].key)
        if question:
            user_input.requests += [
                name
                for name in table.search_slots
                if table.slots[name].kind == "text"
                and contains_phrase(question, *table.list_values(name))
                and not contains_phrase(question, f"this {domain}", f"that {domain}", f"does the {domain}")
            ]
        if UserIntent.QUESTION in self.intents:
            # The tracker maps a question about any amenity to one that it knows.
            user_input.requests = [
                name
                for name in user_input.requests
                if name in user_input.mentioned_slots
                or not (name in table.slots and table.slots[name].kind == "boolean" and keywords[name])
            ]
            if not (user_input.requests or user_input.values) and domain == self.domain_in_focus:
                user_input.requests = [
                    name for name in user_input.mentioned_slots if name in table.columns and name != table.title_column
                ]
        self.stale_values |= {(slot.key, "yes") for name, slot in table.slots.items() if name in user_input.requests}

    def _resolve_value(self, slot: Slot, value: str) -> str:
        """Return `value`, or the title that it refers to (as "my hotel" does) if `slot` may copy titles."""
        for domain in self._list_title_sources(slot) if value else ():
            policy = self._policies[domain]
            if self._parse_domain_name(value) == domain:
                return policy.row.cells[policy.table.title_column] if policy.row else ""
            if row := policy.table.find_row_by_title(value):
                return row.cells[policy.table.title_column]
        return "" if self._is_ignored(slot, value) else value

    def _list_title_sources(self, slot: Slot) -> list[str]:
        """Return the domains whose titles `slot` may copy."""
        sources = (split_slot_key(key) for key in slot.refers_to or ())
        return [domain for domain, name in sources if name == self._policies[domain].table.title_column]

    def _is_ignored(self, slot: Slot, value: str) -> bool:
        ignored_values = self._context.settings.get_slot_settings(slot.domain, slot.name).ignored_values
        return make_match_key(value) in map(make_match_key, ignored_values)

    def _parse_domain_name(self, value: str) -> str | None:
        name = " ".join(word for word in split_words(value) if word not in ("my", "our", "a"))
        return name if name in self._policies else None

    def _is_mentioned(self, value: str) -> bool:
        """Return whether the utterance has a word of `value`, allowing for a typo. True if the turn has only acts."""
        words = [word for word in split_words(value) if len(word) > 3] or split_words(value)
        return not self.text or any(partial_ratio(word, self.text.lower()) > _MIN_SIMILARITY for word in words)

    def _find_mentioned_domains(self, acts: list[Act]) -> set[str]:
        domains = {
            name for name, policy in self._policies.items() if contains_phrase(self.text, name, policy.table.noun)
        }
        domains |= {act.domain for act in acts if not act.slot}
        # "From my hotel" and "the train station" answer where a taxi starts, and open no other domain.
        for request in (act for act in self._context.last_system_acts if act.intent == "request"):
            answer = self.inputs.get(request.domain, DomainInput()).values.get(request.slot, "")
            sources = self._list_title_sources(self._policies[request.domain].table.slots[request.slot])
            for domain in {*sources, *(name for name in domains if contains_phrase(answer, name))} - {request.domain}:
                if self.inputs.get(domain, DomainInput()) == DomainInput():
                    domains.discard(domain)
                    self.inputs.pop(domain, None)
        return domains

    def _select_domain(self, mentioned_domains: set[str], task_intent: list[str], has_acts: bool) -> str:
        """Return the domain with the most votes from the predicted slots, `mentioned_domains` and `task_intent`."""
        inputs, active_domain = self.inputs, self._context.active_domain
        is_awaiting_answer = self._context.is_awaiting_answer
        # The intent alone opens a domain ("I'm hungry") only in a turn that answers nothing.
        neutral_intents = {UserIntent.BOOK, UserIntent.DISCUSS_BOOKING, UserIntent.QUESTION}
        may_open = not (is_awaiting_answer or self.intents - neutral_intents or has_acts)
        intended = {name for name in task_intent if may_open or name in {*inputs, *mentioned_domains, active_domain}}

        def score_domain(domain: str) -> tuple[int, ...]:
            has_input, is_mentioned = domain in inputs, domain in mentioned_domains
            slot_count = len(inputs[domain].values) + len(inputs[domain].requests) if has_input else 0
            is_new = has_input and is_mentioned and domain != active_domain
            is_expected = domain == active_domain if is_awaiting_answer else is_mentioned
            return has_input + is_mentioned + (domain in intended), has_input, is_new, slot_count, is_expected

        candidates = [name for name in self._policies if name in {*inputs, *mentioned_domains, *intended}]
        only_domain = (
            next(iter(self._policies)) if len(self._policies) == 1 and UserIntent.BYE not in self.intents else ""
        )
        return max(candidates, key=score_domain, default=active_domain or only_domain)

    def _drop_unlikely_inputs(self, mentioned_domains: set[str]) -> None:
        """Drop the input of inactive, unmentioned domains with low-confidence values, which are likely errors."""
        for domain in self.inputs.keys() - {self.domain_in_focus, self._context.active_domain, *mentioned_domains}:
            if self.inputs[domain].low_confidence_slots:
                del self.inputs[domain]

    def _resolve_coreferences(self) -> None:
        """Resolve phrases such as "nearby" from the selected rows, whose cells the tracker cannot copy."""
        domain, context = self.domain_in_focus, self._context
        others = [self._policies[other] for other in reversed(context.domain_history) if other != domain]
        others.sort(key=lambda policy: not contains_phrase(self.text, policy.table.domain))
        values = self.inputs[domain].values
        for name in self._policies[domain].table.search_slots:
            if contains_phrase(self.text, *context.settings.get_slot_settings(domain, name).coreference_phrases):
                cell_values = [policy.row.cells[name] for policy in others if policy.row and name in policy.row.cells]
                if cell_values and not self._is_mentioned(values.get(name, "")):
                    values[name] = cell_values[0]
