"""Which column of a panel's or a survey's export has the ids, and which columns may become segments."""

from __future__ import annotations

import ipaddress
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from adheed.datasets import tables
from adheed.errors import InputError
from adheed.schema.studies import SegmentColumns

# Ours; then what Prolific, Qualtrics and the surveys that they pass people to call it.
_ID_COLUMNS: tuple[str, ...] = (
    "participant",
    "prolific_pid",
    "externalreference",
    "external_reference",
    "external_data_reference",
)
_ID_COLUMNS += ("pid", "responseid", "response_id")
# Prolific writes these in place of a value that it may no longer give.
_NO_VALUE = {"CONSENT_REVOKED", "DATA_EXPIRED", *tables.FAILED}

IDENTIFYING = "could identify a person"
BOOKKEEPING = "the survey's or the panel's own bookkeeping"
NOT_CHOSEN = "not chosen"

# Of a heading or a question, in lower case with _ between its words.
# A doubtful column is left out, because that is easily undone.
_IDENTIFYING_NAME = re.compile(
    r"""
    ^(long|tel|e_?mail(_\d+)?)$
    | (^|_)(
        (first|last|middle|full|given|family|sur|nick|user)?name | (e_?mail|ip)?address | ip | street
        | (your|recipient|contact|work|home)_(e_?mail|mobile) | (tele)?phone | mobile_(number|no)
        | lat|lon|lng | latitude|longitude|coordinates | post_?code|postal_code|zip|zip_?code
        | date_of_birth|birth_?date|birthday|dob
        | (session|submission|response|respondent|worker|prolific|user|customer|member|panel+ist|participant)_?id
    )(_|$)
    """,
    re.VERBOSE,
)
_OF_A_THING = re.compile(r"(brand|product|segment|group|cell|country|region|city)_name|phone_(type|os|brand|model)")
_EMAIL = re.compile(r"[^@\s]@[^@\s]+\.\w{2}")
_PHONE_OR_PLACE = re.compile(r"\+\d[\d ()-]{8,}|-?\d{1,2}\.\d+, ?-?\d{1,3}\.\d+")
_IMPORT_ID = re.compile(r'\{"ImportId": ?"([^"]*)"')
# Qualtrics says in its third row what each column holds, whatever the column has been renamed to.
_QUALTRICS_IDENTIFYING = {"ipaddress", "_recordid", "externaldatareference", "locationlatitude", "locationlongitude"}
_QUALTRICS_IDENTIFYING |= {"recipientfirstname", "recipientlastname", "recipientemail"}
_QUALTRICS_BOOKKEEPING = {"startdate", "enddate", "recordeddate", "status", "progress", "duration", "finished"}
_QUALTRICS_BOOKKEEPING |= {"distributionchannel", "duration_in_seconds"}
_PROLIFIC_BOOKKEEPING = re.compile(r"status|time_taken|completion_code|total_approvals|\w+_at")


class SegmentFile:
    def __init__(self, content: bytes, wanted: SegmentColumns, participants: Collection[str]) -> None:
        id_columns = (tables.word(wanted.id_column),) if wanted.id_column else _ID_COLUMNS
        try:
            self.table = tables.Table(content, "the file", [id_columns])
        except tables.NoHeaderError as error:
            raise InputError(f"{error}; give the name of the column of ids as id_column") from error
        self._questions: dict[str, str] = {}
        self._import_ids: dict[str, str] = {}
        self._header_rows = self._read_qualtrics_header()
        self.id_column = self._most_matching([name for name in id_columns if name in self.table.columns], participants)

        others = [name for name in self.table.columns if name != self.id_column]
        if wanted.column:
            self.fields = [self._named(name) for name in wanted.column]
            self.left_out = {name: NOT_CHOSEN for name in others if name not in self.fields}
        else:
            with_addresses = self._with_addresses(others)
            reasons = {name: IDENTIFYING if name in with_addresses else self._why_left_out(name) for name in others}
            self.fields = [name for name in others if not reasons[name]]
            self.left_out = {name: reason for name, reason in reasons.items() if reason}

    def __iter__(self) -> Iterator[tables.Row]:
        return itertools.islice(self.table, self._header_rows, None)

    def values(self, row: tables.Row) -> dict[str, str]:
        """Of the chosen columns, those that say something."""
        return {name: value for name in self.fields if (value := row.get(name)) and value not in _NO_VALUE}

    def _read_qualtrics_header(self) -> int:
        """How many more rows the header has: the questions' texts, and in some exports a row of `{"ImportId": …}`."""
        top = list(itertools.islice(self.table, 2))
        for count, row in enumerate(top, 1):
            found = {name: _IMPORT_ID.match(cell) for name, cell in row.cells.items()}
            self._import_ids = {name: match[1].lower() for name, match in found.items() if match}
            if self._import_ids:
                self._questions = top[0].cells
                return count
        if top and any(tables.word(top[0].get(name)).replace("_", "") == name for name in ("startdate", "responseid")):
            self._questions = top[0].cells
            self._import_ids = {name: name for name in self.table.columns}
            return 1
        return 0

    def _most_matching(self, candidates: Sequence[str], participants: Collection[str]) -> str:
        if len(candidates) == 1:
            return candidates[0]
        known = set(map(tables.loose, participants))
        matches = Counter(name for row in self for name in candidates if tables.loose(row.get(name)) in known)
        return max(candidates, key=matches.__getitem__)

    def _named(self, name: str) -> str:
        if (column := tables.word(name)) == self.id_column:
            raise InputError(f"the column {name!r} has the ids, so it cannot be a segment")
        if column not in self.table.columns:
            raise InputError(f"the file has no column {name!r}; it has {', '.join(list(self.table.columns)[:100])}")
        return column

    def _why_left_out(self, column: str) -> str | None:
        import_id = self._import_ids.get(column)
        names = (self.table.heading(column), self._questions.get(column, ""))
        if column in _ID_COLUMNS or import_id in _QUALTRICS_IDENTIFYING or any(map(_names_a_person, names)):
            return IDENTIFYING
        from_prolific = "submission_id" in self.table.columns
        if import_id in _QUALTRICS_BOOKKEEPING or (from_prolific and _PROLIFIC_BOOKKEEPING.fullmatch(column)):
            return BOOKKEEPING
        return None

    def _with_addresses(self, columns: Sequence[str]) -> set[str]:
        """Those in which any cell has an email or IP address, a phone number or coordinates."""
        places = [(name, self.table.columns[name]) for name in columns]
        return {name for row in self for name, place in places if _has_address(row.raw[place])}


def _names_a_person(heading: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return bool(_IDENTIFYING_NAME.search(_OF_A_THING.sub("", tables.word(spaced)).removeprefix("segment_")))


def _has_address(cell: str) -> bool:
    if _PHONE_OR_PLACE.fullmatch(cell.strip()):
        return True
    if "@" in cell:
        return bool(_EMAIL.search(cell))
    if cell.count(".") == 3 or cell.count(":") >= 2:
        with suppress(ValueError):
            return bool(ipaddress.ip_address(cell.strip()))
    return False
