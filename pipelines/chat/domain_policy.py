"""The policy of one domain: from constraints to an offer, and from the offer to a booking.

A booking is made only in a turn that accepts a question stating that booking, or that explicitly requests it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

from trippy_dst.core.dialogue import DONTCARE, Act
from trippy_dst.pipelines.chat.row_search import RowSearch
from trippy_dst.pipelines.chat.table import Row, Table
from trippy_dst.pipelines.chat.user_intents import UserIntent

MAX_LISTED_ROWS = 5
MAX_LISTED_VALUES = 12
NOT_LISTED = "not listed"


class BookingState(Enum):
    """The progress from search to booking."""

    SEARCHING = auto()
    """No row is selected."""
    OFFERED = auto()
    """The user has not accepted the row."""
    ACCEPTED = auto()
    """The user has accepted the row, and is asked whether to book it."""
    COLLECTING = auto()
    """The user wants a booking, and is asked for its details."""
    CONFIRMING = auto()
    """The details are complete, and the user is asked to confirm them."""
    DECLINED = auto()
    """The user wants no booking at present, or the domain has none."""
    BOOKED = auto()


class Booking(NamedTuple):
    """A row of `domain`, with the values of its required and booking slots."""

    domain: str
    row: Row
    details: dict[str, str]


@dataclass
class DomainInput:
    """The part of one user turn that concerns one domain. Slots are given by name."""

    values: dict[str, str] = field(default_factory=dict)
    """'' removes a constraint."""
    low_confidence_slots: set[str] = field(default_factory=set)
    exclusions: dict[str, set[str]] = field(default_factory=dict)
    requests: list[str] = field(default_factory=list)
    mentioned_slots: list[str] = field(default_factory=list)
    intents: set[UserIntent] = field(default_factory=set)
    named_row: Row | None = None
    ordinal_index: int | None = None
    unknown_title: str = ""
    recorded_reply: str = field(default="", compare=False)
    """The answer that this turn had when it was saved. A booking that it reports is restored."""

    @property
    def is_informative(self) -> bool:
        return bool(self.values or self.exclusions or self.requests or self.unknown_title)


class DomainPolicy:
    """Searches `table` and books its rows. `make_reference` computes the value of `reference_slot` for a booking."""

    def __init__(self, table: Table, reference_slot: str, make_reference: Callable[[Booking], str]) -> None:
        self.table, self._reference_slot, self._make_reference = table, reference_slot, make_reference
        self.search = RowSearch(table)
        self.state = BookingState.SEARCHING
        self.row: Row | None = None
        self.bookings: list[Booking] = []
        self.listed_rows: list[Row] = []
        """The rows that an ordinal refers to: the last list of options, or the offers for the current constraints."""
        self._presented_row: Row | None = None
        self._low_confidence_slots: set[str] = set()
        self._requests: list[str] = []
        self._pending_acts: list[Act] = []
        self._input = DomainInput()
        self._last_acts: list[Act] = []
        """The last system turn, if it was in this domain."""

    @property
    def is_booking_incomplete(self) -> bool:
        return self.state in (BookingState.COLLECTING, BookingState.CONFIRMING)

    def restore_offer(self, title: str) -> None:
        """Make the row `title` the offer, as a saved chat records it, if replaying selected another row."""
        if title != self._get_title() and (row := self.table.find_row_by_title(title)):
            self._select_row(row, BookingState.OFFERED)
            self._presented_row = row

    def process_input(self, user_input: DomainInput, last_system_acts: list[Act]) -> None:
        """Update the state with `user_input`, which replies to `last_system_acts`."""
        self._input, intents = user_input, user_input.intents
        self._last_acts = [act for act in last_system_acts if act.domain == self.table.domain]
        if UserIntent.AFFIRM in intents and (alternative := self._find_last_act("select")):
            user_input.values.setdefault(alternative.slot, alternative.value)
        changed = self._update_constraints()
        if changed.intersection(self.table.search_slots):
            self.listed_rows = []
        self._requests += user_input.requests
        if (request := self._find_last_act("request")) and user_input.values.get(request.slot) == "":
            self._pending_acts.append(self._build_act("unspecific"))
        if user_input.unknown_title:
            self._pending_acts.append(self._build_act("nooffer", self.table.title_column, user_input.unknown_title))
        if UserIntent.CANCEL in intents and self.bookings and self.state is not BookingState.CONFIRMING:
            self._pending_acts.append(self._cancel_booking())
            self.state = BookingState.DECLINED
        elif not self._update_row(changed):
            self._update_booking_state(changed)

    def _find_last_act(self, intent: str) -> Act | None:
        return next((act for act in self._last_acts if act.intent == intent), None)

    def _update_constraints(self) -> set[str]:
        table, search, values = self.table, self.search, self._input.values
        if self.row and values.keys() & chain(*table.booking_slots):
            # Next to booking details, a low-confidence constraint does not replace the row.
            for name in self._input.low_confidence_slots & values.keys():
                if not table.satisfies_constraint(self.row, name, values[name]):
                    del values[name]
        is_new_route = any(values[name] != search.constraints.get(name) for name in values.keys() & table.route_slots)
        if is_new_route and self.bookings and self._is_additional_booking(search.constraints | values):
            # An additional route has its own time, which is the group with more than one slot.
            time_groups = (names for names in (*table.required_slots, *table.booking_slots) if len(names) > 1)
            booked = self.bookings[-1].details
            search.remove_constraints(
                name for name in chain(*time_groups) if search.constraints.get(name) == booked.get(name)
            )
        changed = search.update_constraints(values, self._input.exclusions)
        self._low_confidence_slots = (self._low_confidence_slots - values.keys()) | (
            self._input.low_confidence_slots & changed
        )
        return changed

    def _update_row(self, changed: set[str]) -> bool:
        """Apply the user's selection or rejection of a row. Return whether a new search is needed."""
        user_input, intents, row, search = self._input, self._input.intents, self.row, self.search
        selected_row = self._find_selected_row()
        if selected_row and (selected_row != row or self._find_last_act("option")):
            search.restore_row(selected_row)
            self._select_row(selected_row, BookingState.ACCEPTED)
            return False
        if row is None:
            return True
        if search.is_excluded(row) or any(search.invalidates_row(row, name) for name in changed):
            pass
        elif intents & {UserIntent.EARLIER, UserIntent.LATER} and (
            bound := self.table.find_adjacent_bound(row, UserIntent.LATER in intents)
        ):
            search.remove_constraints(filter(self.table.is_bound, search.constraints))
            search.update_constraints(bound, {})
        elif (
            self.table.makes_offers
            and not (changed or user_input.requests or user_input.exclusions)
            and self._is_rejection()
        ):
            search.reject_row(row)
        else:
            return False
        self._select_row(None, BookingState.SEARCHING)
        return True

    def _find_selected_row(self) -> Row | None:
        index = self._input.ordinal_index
        if index is not None and -len(self.listed_rows) <= index < len(self.listed_rows):
            return self.listed_rows[index]
        if UserIntent.PREVIOUS in self._input.intents and self.search.rejected_rows:
            return self.search.rejected_rows[-1]
        return self._input.named_row

    def _is_rejection(self) -> bool:
        intents = self._input.intents
        if intents & {UserIntent.REQUEST_OPTIONS, UserIntent.DEFER, UserIntent.REQUEST_STATUS, UserIntent.BYE}:
            return False
        return UserIntent.REQUEST_ALTS in intents or (
            UserIntent.NEGATE in intents and bool(self._find_last_act("recommend") or self._find_last_act("choose"))
        )

    def _update_booking_state(self, changed: set[str]) -> None:
        user_input, intents = self._input, self._input.intents
        booking_slots = set(chain(*self.table.booking_slots))
        is_question = UserIntent.QUESTION in intents or bool(user_input.requests)
        is_declined = (
            UserIntent.NEGATE in intents and not user_input.is_informative and self._find_last_act("offerbook")
        )
        is_correcting = is_declined or self._find_last_act("request_change")
        if (
            is_correcting
            and not changed
            and not is_question
            and (names := booking_slots.intersection(user_input.mentioned_slots))
        ):
            self.search.remove_constraints(names)
            self.state = BookingState.COLLECTING
        elif intents & {UserIntent.DEFER, UserIntent.CANCEL} or is_declined:
            self._decline_booking(
                asks_for_change=self.state is BookingState.CONFIRMING
                and not intents & {UserIntent.DEFER, UserIntent.CANCEL, UserIntent.BYE}
            )
        elif (
            intents & {UserIntent.BOOK, UserIntent.DISCUSS_BOOKING}
            or user_input.values.keys() & booking_slots
            or self._reference_slot in user_input.requests
            or (UserIntent.AFFIRM in intents and self._find_last_act("offerbook"))
        ):
            self.state = BookingState.COLLECTING
        elif self.state is BookingState.OFFERED and (
            UserIntent.AFFIRM in intents
            or (user_input.named_row and not is_question and UserIntent.NEGATE not in intents)
        ):
            self.state = BookingState.ACCEPTED

    def _decline_booking(self, asks_for_change: bool) -> None:
        if self.bookings and not self._is_additional_booking(self.search.constraints):
            self._select_row(self.bookings[-1].row, BookingState.BOOKED)
            self._presented_row = self.row
            self.search.update_constraints(self.bookings[-1].details, {})
            self._pending_acts.append(
                self._build_act("keep", self._reference_slot, self._make_reference(self.bookings[-1]))
            )
        else:
            self.state = BookingState.DECLINED
            if self.table.booking_slots:
                self._pending_acts += [
                    self._build_act("nobook"),
                    *[self._build_act("request_change")] * asks_for_change,
                ]

    def _select_row(self, row: Row | None, state: BookingState) -> None:
        self.row, self.state = row, state
        if row != self._presented_row:
            self._presented_row = None

    def select_acts(self, answers_only: bool = False) -> list[Act]:
        """Return the system acts. With `answers_only`, the user has left the domain, so no question is asked."""
        acts, self._pending_acts = self._pending_acts + self._answer_question(), []
        if answers_only:
            acts += self._make_booking() if self._has_consent() else []
            acts += self._answer_requests()
        elif UserIntent.REQUEST_OPTIONS in self._input.intents and (options := self._list_options()):
            acts += options
            self._requests = []
        elif question := self.search.request_missing_slot(self.table.required_slots):
            acts += self._answer_before_offer() + question
        else:
            acts += self._search_row() if self.row is None else []
            if self.row is not None:
                acts += (
                    self._make_booking() + self._answer_requests() if self._has_consent() else self._continue_booking()
                )
        self._input, self._last_acts = DomainInput(), []
        return acts

    def _search_row(self) -> list[Act]:
        accepts_closest = bool(self._find_last_act("nooffer")) and not self._input.values
        row, acts = self.search.find_offer(accepts_closest, may_ask=not self._requests)
        if row is not None:
            self._select_row(row, BookingState.OFFERED if self.table.makes_offers else BookingState.COLLECTING)
            self.listed_rows += [] if row in self.listed_rows else [row]
        return acts

    def _continue_booking(self) -> list[Act]:
        """Present the row if it is new, answer the requests, and ask the question that the state calls for."""
        table, is_new = self.table, self.row != self._presented_row
        is_complete = self._is_complete()
        has_details = any(name in self.search.constraints for name in chain(*table.booking_slots))
        is_answered = bool(self._requests) or UserIntent.QUESTION in self._input.intents
        is_presenting = is_new or (self.state is BookingState.OFFERED and not is_answered)
        acts = (self._present_row() if is_presenting and table.makes_offers else []) + self._answer_requests()
        self._presented_row = self.row
        if self._is_booked():
            self.state = BookingState.BOOKED
            is_repeated = UserIntent.BOOK in self._input.intents and not acts
            return self._report_status() if is_repeated else acts
        if self.state is BookingState.DECLINED or (
            self.state is BookingState.OFFERED and is_presenting and not is_complete
        ):
            return acts
        if not table.booking_slots:
            if self.state is BookingState.OFFERED:
                return acts
            self.state = BookingState.DECLINED
            return acts + [act for act in self._inform_values(table.result_columns) if act not in acts]
        if is_complete:
            self.state = BookingState.CONFIRMING
            return acts + self._build_confirmation()
        if self.state is BookingState.OFFERED or (self.state is BookingState.ACCEPTED and not has_details):
            return [*acts, self._build_act("offerbook")]
        self.state = BookingState.COLLECTING
        return acts + self.search.request_missing_slot(table.booking_slots)

    def _present_row(self) -> list[Act]:
        intent = "recommend" if self.state is BookingState.OFFERED else "inform"
        names = [*chain(*self.table.required_slots), *self.search.list_described_slots()]
        return [self._build_act(intent, self.table.title_column, self._get_title()), *self._inform_values(names)]

    def _list_options(self) -> list[Act]:
        """List the values of the slot that was just mentioned or requested, or else the matching rows."""
        table, rows = self.table, self.search.find_matches()
        request = self._find_last_act("request")
        names = [name for name in self._input.mentioned_slots if name in table.search_slots] or [
            act.slot for act in [request] if act
        ]
        if names and not self._input.values:
            others = {name: value for name, value in self.search.constraints.items() if name != names[0]}
            values = table.list_values(names[0], self.search.find_matches(others)) or table.slots[names[0]].values
            if 0 < len(values) <= MAX_LISTED_VALUES:
                return [
                    *(self._build_act("list", names[0], value) for value in values),
                    self._build_act("request", names[0]),
                ]
        if not rows or not table.makes_offers or self.search.request_missing_slot(table.required_slots):
            return []
        self.listed_rows = rows[:MAX_LISTED_ROWS]
        names = [table.title_column, *self.search.list_described_slots()]
        options = [
            self._build_act("option", name, row.cells[name])
            for row in self.listed_rows
            for name in names
            if name in row.cells
        ]
        return [self._build_act("count", "", str(len(rows))), *options, self._build_act("choose")]

    def _answer_question(self) -> list[Act]:
        """Answer a turn that asks for the booking status, for details, or for something that the table lacks."""
        user_input, table = self._input, self.table
        if UserIntent.REQUEST_STATUS in user_input.intents:
            self._requests = [name for name in self._requests if name not in user_input.requests]
            return self._report_status()
        if (
            UserIntent.REQUEST_DETAILS in user_input.intents
            and not user_input.requests
            and self.row == self._presented_row
        ):
            self._requests += [
                name
                for name in table.columns
                if name not in (*table.slots, table.title_column) and name in table.requestable_slots
            ]
        elif (
            user_input.intents
            - {UserIntent.AFFIRM, UserIntent.NEGATE, UserIntent.GREET, UserIntent.THANK, UserIntent.DISCUSS_BOOKING}
            == {UserIntent.QUESTION}
            and (self.row or self._last_acts)
            and not user_input.is_informative
            and self.row == self._presented_row
        ):
            return [self._build_act("unknown")]
        return []

    def _report_status(self) -> list[Act]:
        if not self.bookings:
            return [self._build_act("nobook")]
        reference = self._build_act("inform", self._reference_slot, self._make_reference(self.bookings[-1]))
        return [self._build_act("booked"), *self._describe_booking(self.bookings[-1]), reference]

    def _answer_before_offer(self) -> list[Act]:
        """Answer the requests whose value is the same in every match. The others wait for the offer.

        A repeated request is answered from the nearest match.
        """
        rows = self.search.find_matches() if self._requests else []
        determined = [name for name in self._requests if len({row.cells.get(name) for row in rows}) == 1]
        answered = dict.fromkeys(
            name for name in self._requests if name in determined or self._requests.count(name) > 1
        )
        self._requests = [name for name in dict.fromkeys(self._requests) if name not in determined]
        return [
            self._build_act("inform", name, rows[0].cells[name]) for name in answered if rows and name in rows[0].cells
        ]

    def _answer_requests(self) -> list[Act]:
        if self.row is None:
            return []
        values = self._get_details() | self.row.cells
        if self.bookings:
            values[self._reference_slot] = self._make_reference(self.bookings[-1])
        names = [name for name in dict.fromkeys(self._requests) if name != self._reference_slot or name in values]
        self._requests = []
        return [self._build_act("inform", name, values.get(name, NOT_LISTED)) for name in names]

    def _is_complete(self) -> bool:
        groups = (*self.table.required_slots, *self.table.booking_slots)
        return bool(self.table.booking_slots) and self.row is not None and not self.search.request_missing_slot(groups)

    def _is_booked(self) -> bool:
        return bool(self.bookings) and self._describe_booking(self.bookings[-1]) == self._describe_booking(
            self._get_booking()
        )

    def _has_consent(self) -> bool:
        """Return whether this turn permits booking the current row with the current details."""
        if not self._is_complete() or self._is_booked():
            return False
        user_input, booking = self._input, self._get_booking()
        if self._make_reference(booking) in user_input.recorded_reply and UserIntent.CANCEL not in user_input.intents:
            return True
        if user_input.exclusions or user_input.unknown_title:
            return False
        confirmation = self._build_confirmation()
        if self._last_acts[-len(confirmation) :] == confirmation:
            return bool(user_input.intents & {UserIntent.AFFIRM, UserIntent.BOOK})
        is_row_known = not self.table.makes_offers or self.row in (self._presented_row, self._find_selected_row())
        return (
            UserIntent.BOOK in user_input.intents
            and is_row_known
            and not self._low_confidence_slots & booking.details.keys()
        )

    def _build_confirmation(self) -> list[Act]:
        booking = self._get_booking()
        is_change = self.bookings and not self._is_additional_booking(booking.details)
        question = (
            ("offerbook", self._reference_slot, self._make_reference(self.bookings[-1]))
            if is_change
            else ("offerbook",)
        )
        return [self._build_act(*question), *self._describe_booking(booking)]

    def _make_booking(self) -> list[Act]:
        booking = self._get_booking()
        acts = [self._cancel_booking()] if self.bookings and not self._is_additional_booking(booking.details) else []
        self.bookings.append(booking)
        self.state, self._presented_row = BookingState.BOOKED, self.row
        self._low_confidence_slots.clear()
        self._requests = [
            name for name in self._requests if name not in (self._reference_slot, *self.table.result_columns)
        ]
        reference = self._build_act("inform", self._reference_slot, self._make_reference(booking))
        return [
            *acts,
            self._build_act("book"),
            *self._describe_booking(booking),
            *self._inform_values(self.table.result_columns),
            reference,
        ]

    def _cancel_booking(self) -> Act:
        return self._build_act("cancel", self._reference_slot, self._make_reference(self.bookings.pop()))

    def _is_additional_booking(self, constraints: dict[str, str]) -> bool:
        booked, route_slots = self.bookings[-1].details, self.table.route_slots
        return bool(route_slots) and all(constraints.get(name) != booked.get(name) for name in route_slots)

    def _get_booking(self) -> Booking:
        assert self.row is not None
        return Booking(self.table.domain, self.row, self._get_details())

    def _describe_booking(self, booking: Booking) -> list[Act]:
        table, values = self.table, booking.details | booking.row.cells
        names = chain([table.title_column] * table.makes_offers, *table.required_slots, *table.booking_slots)
        return [self._build_act("inform", name, values[name]) for name in dict.fromkeys(names) if name in values]

    def _get_details(self) -> dict[str, str]:
        constraints, names = self.search.constraints, chain(*self.table.required_slots, *self.table.booking_slots)
        return {name: constraints[name] for name in names if constraints.get(name, DONTCARE) != DONTCARE}

    def _inform_values(self, names: Iterable[str]) -> list[Act]:
        values = self._get_details() | (self.row.cells if self.row else {})
        return [self._build_act("inform", name, values[name]) for name in dict.fromkeys(names) if name in values]

    def _get_title(self) -> str:
        return self.row.cells.get(self.table.title_column, "") if self.row else ""

    def _build_act(self, intent: str, slot: str = "", value: str = "") -> Act:
        return Act(intent, self.table.domain, slot, value)
