"""Find the rows of totals and subtotals in a column, by their arithmetic.

An ordinary row can equal the sum above it by chance, so each match is weighed by the chance of a coincidence. A row
is left out only if it is labelled as a total or that chance is negligible. Where it is merely small, the reader asks.
"""

import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from symgeo.errors import SymgeoError

LAST_ROWS = 4
"""How many rows at the end of a table may be a mean or a total with no label."""
MOST_STATISTICS = 12
NEARBY_ROWS = 300
KEEP_ALL = " If every row is an observation, give --no-totals."

TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?:?")
_SUM_WORD = re.compile(r"(?i:(grand |sub-?)?total[se]?|totaal|sum|summe|(ins)?gesamt|somme|合计|合計|итого)")
SUMMARY_WORD = re.compile(
    rf"(?i:{_SUM_WORD.pattern}|mean|average|avg|mittelwert|moyenne|median|count|minimum|maximum|variance"
    r"|st(d|andard)?[. ]*dev\w*)"
)
STATISTIC = re.compile(
    rf"(?i)({SUMMARY_WORD.pattern}|min|max|s\.?[de]|sem|std|var|range|mode|iqr|n|rows|records)\.?:?( *\(.*\))?"
)
SUMMARY = re.compile(rf"(?i){SUMMARY_WORD.pattern}\b.{{0,20}}|.{{1,40}} total|all")

# Chances of a coincidence. Within the table they are multiplied by the number of terms, as every row has its chance.
_NEGLIGIBLE, _SMALL, _SMALL_AT_THE_END = 1e-5, 1e-3, 1e-2
_FLOAT_NOISE = 1e-12
_WINDOW_AFTER_A_TOTAL = 1024
_GROUPED_ROWS = 500


LabelOf = Callable[[int], str | None]
"""The label of a row: empty if it lacks the one that the others have, and None if the table has none.

Rows below 0 are those before the block, as far as they are known."""


def is_summary(label: str | None) -> bool:
    return SUMMARY.fullmatch(label or "") is not None


class DoubtfulTotal(Exception):
    """A row may be a total. ``row`` is its index in the block, or None if only its ``value`` is known."""

    def __init__(self, row: int | None, relation: str, value: float = math.nan) -> None:
        self.row, self.relation, self.value = row, relation, value

    def refusal(self, values: np.ndarray, place_name: str, places: np.ndarray) -> SymgeoError:
        rows = np.flatnonzero(values == self.value) if self.row is None else [self.row]
        place = f"{place_name} {places[rows[0]]}" if len(rows) else f"The value {self.value:.15g}"
        advice = "If it sums them up, delete it and all rows like it."
        return SymgeoError(f"{place} equals {self.relation}. {advice}{KEEP_ALL}")


@dataclass
class RunningSums:
    """The sums of the rows of data so far: of all of them, and of those before the latest subtotal and section."""

    rows: int = 0
    terms: int = 0
    """How many rows are not zero."""
    total: float = 0.0
    terms_before: int = 0
    total_before: float = 0.0
    section_before: float = 0.0
    """The total before the latest row that added up subtotals."""
    first: float = 0.0
    low: float = 0.0
    high: float = 0.0
    resolution: float = 0.0
    """The spacing of the grid on which the values lie."""
    found: int = 0
    unlabelled: int = 0

    @staticmethod
    def restored(rows: int, fields: list[Any] | None) -> "RunningSums":
        """Return the sums after some rows. If they were not saved, no later row is compared with them."""
        return RunningSums(*fields) if fields else RunningSums(total=math.nan if rows else 0.0)

    def saved(self) -> list[float] | None:
        return list(astuple(self)) if math.isfinite(self.total) else None

    def find(self, values: np.ndarray, label_of: LabelOf, suspects: Collection[int], is_last: bool) -> list[int]:
        """Return the totals in the next block, and add the other rows. ``suspects`` are rows with a telling label."""
        is_first, before = not self.rows, dict(vars(self))
        categories: set[str | None] = set()
        # If earlier blocks had totals, their labels are no evidence of a category.
        rows = range(0 if self.found else -NEARBY_ROWS, len(values))

        def unless_category(row: int) -> str | None:
            return None if (label := label_of(row)) in categories else label

        with np.errstate(all="ignore"):
            while True:
                doubts: list[DoubtfulTotal] = []
                totals = list(self._totals(values, unless_category, suspects, LAST_ROWS * is_last, doubts))
                if not (more := _categories(unless_category, totals, suspects, rows)):
                    break
                categories |= more
                vars(self).update(before)
            if doubts:
                raise doubts[0]
            if is_first:
                rest = values.copy()
                rest[[*totals, *suspects]] = np.nan
                self._check_groups(rest)
        return totals

    def has_statistic(self, value: float) -> bool:
        """Tell whether a value is the count, the sum, the mean or an extreme of the rows, to the places it shows."""
        tolerance = _resolution(np.array([value])) / 2 + _FLOAT_NOISE * abs(value)
        statistics = self.rows, self.total, self.total / max(self.rows, 1), self.low, self.high
        return any(abs(value - statistic) <= tolerance for statistic in statistics)

    def _totals(
        self,
        values: np.ndarray,
        label_of: LabelOf,
        suspects: Collection[int],
        last_rows: int,
        doubts: list[DoubtfulTotal],
    ) -> Iterator[int]:
        """Yield the totals, and the rows that may be. Those add to ``doubts``, which their labels may yet dispel."""
        self.resolution = self.resolution or _spacing(values[:300])
        start, end = 0, max(len(values) - last_rows, 0)
        if last_rows and not self.rows and len(values) > 2 and is_summary(label_of(0)):
            rest = values[1:][np.isfinite(values[1:])]
            if abs(values[0] - rest.sum()) <= self._tolerance(len(rest), abs(values[0])):
                yield 0
                start = 1
        while start < len(values) and len(doubts) < NEARBY_ROWS:
            stop = min(start + _WINDOW_AFTER_A_TOTAL, len(values)) if self.found else len(values)
            closely = {row for row in (*suspects, *range(end, len(values))) if start <= row < stop}
            for row in sorted(closely.union((start + self._candidates(values[start:stop])).tolist())):
                self._add(values[start:row])
                start = row
                try:
                    is_total = self._is_total(float(values[row]), label_of(row), row, row >= end)
                except DoubtfulTotal as doubt:
                    doubts.append(doubt)
                    self._end_group()
                    is_total = True
                if is_total:
                    yield row
                    start = stop = row + 1
                    break
            self._add(values[start:stop])
            start = stop
        # Sorted by name, a row such as "World" may stand anywhere.
        suspected = [(self.first, "rows below it", _SMALL), (self.high, "other rows", _NEGLIGIBLE)]
        for value, others, least in suspected if last_rows else ():
            if self._chance(value, self.total - value, self.terms - 1, self._size_without(value)) < least:
                doubts.append(DoubtfulTotal(None, f"the sum of the {others}", value))

    @staticmethod
    def is_last_a_sum(values: np.ndarray, columns: int) -> bool:
        """Tell whether the last value adds up the others, beyond chance even if so many columns are tried."""
        sums = RunningSums(resolution=_spacing(values))
        sums._add(values[:-1])
        return sums._chance(values[-1], sums.total, sums.terms, sums._largest()) * columns < _SMALL

    def _check_groups(self, values: np.ndarray) -> None:
        """Raise a doubt if the first rows fall into groups that each hold their own sum, though no one match tells."""
        rows = np.flatnonzero(np.isfinite(values[:_GROUPED_ROWS]))
        for side in ("above", "below"):
            # From where a group may start, to the chance of all the matches so far and the row of the first.
            chains: dict[int, tuple[float, int | None]] = {0: (1.0, None), 1: (1.0, None)}
            while chains:
                start = min(chains)
                chance, first = chains.pop(start)
                for size, own in self._groups(values[rows[start:]], side):
                    if first is not None and chance * own < _NEGLIGIBLE / 10 and max(chance, own) < 1:
                        raise DoubtfulTotal(first, f"the sum of some rows {side} it, and so do later lines")
                    if chance * own < chains.get(start + size, (1.0,))[0]:
                        total = int(rows[start + (size - 1) * (side == "above")])
                        chains[start + size] = chance * own, total if first is None else first

    def _groups(self, values: np.ndarray, side: str) -> Iterator[tuple[int, float]]:
        """Yield the size and the chance of each group that starts here, if its terms lie on this side of their sum."""
        terms, totals = (values[:-1], values[1:]) if side == "above" else (values[1:], values[:1])
        sums, largest = np.cumsum(terms), np.maximum.accumulate(np.abs(terms))
        totals = np.broadcast_to(totals, sums.shape)
        # Among small values, matches within the rounding of the terms are too common to tell anything.
        rounding = np.minimum(self.resolution * np.sqrt(np.arange(1, len(terms) + 1)), _SMALL * np.abs(totals))
        tolerances = rounding + _FLOAT_NOISE * largest
        for k in np.flatnonzero(np.abs(sums - totals) <= tolerances).tolist():
            count = int(np.count_nonzero(terms[: k + 1])) or 1
            yield k + 2, count * self._chance(totals[k], sums[k], count, largest[k])

    def _add(self, values: np.ndarray) -> None:
        values = values[np.isfinite(values)]
        if len(values):
            if not self.rows:
                self.first = self.low = self.high = float(values[0])
            self.rows, self.terms = self.rows + len(values), self.terms + int(np.count_nonzero(values))
            self.total += float(values.sum())
            self.low, self.high = min(self.low, float(values.min())), max(self.high, float(values.max()))

    def _largest(self) -> float:
        return max(-self.low, self.high)

    def _size_without(self, value: float) -> float:
        """Return the typical size of the rows but one, doubled to allow for a long tail."""
        return max(2 * abs(self.total - value) / max(self.terms - 1, 1), -self.low)

    def _candidates(self, values: np.ndarray) -> np.ndarray:
        """Return the rows that come near one of the sums above them. This only saves time: `_is_total` decides."""
        finite = np.where(np.isfinite(values), values, 0)
        excess = 2 * values - self.total - np.cumsum(finite)
        gaps = np.abs(excess)
        for before in {self.total_before, self.section_before} - {0.0}:
            gaps = np.minimum(gaps, np.abs(excess + before))
        near = np.flatnonzero(gaps <= self._tolerance(self.rows + len(values), np.abs(finite).max()))
        # A rough match of a value of ordinary size would prove nothing.
        sizes = np.abs(values[near])
        exact = gaps[near] <= self.resolution / 2 + _FLOAT_NOISE * sizes
        return near[(exact & ((sizes > 0) | bool(self.found))) | (gaps[near] < _SMALL_AT_THE_END * sizes)]

    def _tolerance(self, terms: int, size: float) -> float:
        """A total may have been taken before its terms were rounded."""
        return self.resolution * math.sqrt(terms) + _FLOAT_NOISE * max(size, abs(self.total))

    def _chance(self, value: float, total: float, terms: int, largest: float) -> float:
        """Estimate the chance that an ordinary row comes this near to a sum. It is infinite if the two differ."""
        gap, size = abs(value - total), max(abs(value), largest)
        is_rounded = gap < _SMALL_AT_THE_END * abs(value) and gap <= _resolution(np.array([value])) / 2
        if not (is_rounded or gap <= self._tolerance(max(terms, 1), size)):
            return math.inf
        if terms < 3 or not value or math.isclose(abs(value), largest, rel_tol=_SMALL):
            return 1.0  # a value that is merely repeated
        return max(2 * gap, self.resolution) / size * (largest / size) ** 2

    def _is_total(self, value: float, label: str | None, row: int, is_late: bool) -> bool:
        if not math.isfinite(value + self.total):
            return False
        group, largest = self.terms - self.terms_before, self._largest()
        sums = [(self.total_before, group), (self.section_before, self.terms), (0.0, self.terms)]
        chance, terms = min((self._chance(value, self.total - before, n, largest), n) for before, n in sums)
        if not self.rows or chance == math.inf:
            return is_late and self._is_mean(value, label, row)
        is_telling = chance * max(terms, 1) < _SMALL or (is_late and chance < _SMALL_AT_THE_END)
        is_certain = is_telling and chance * terms < _NEGLIGIBLE and abs(value) > 3 * largest
        # A row called Average or All may be data, and so needs a closer match than one called Sum.
        enough = 1 if _SUM_WORD.match(label or "") else _SMALL_AT_THE_END
        is_named = is_summary(label) and (chance < enough or "total" in str(label).lower())
        if is_named or is_certain or (label == "" and is_telling):
            self._end_group()
            self.unlabelled += label != "" and not is_named
            return True
        if is_telling or self.unlabelled or ((label == "" or is_summary(label)) and terms > 1 and value):
            raise DoubtfulTotal(row, "the sum of the rows above it")
        return False

    def _end_group(self) -> None:
        if self.total_before == self.total:
            self.section_before = self.total
        self.terms_before, self.total_before, self.found = self.terms, self.total, self.found + 1

    def _is_mean(self, value: float, label: str | None, row: int) -> bool:
        gap, place = abs(value - self.total / max(self.rows, 1)), _resolution(np.array([value]))
        is_close, is_marked = gap <= self._tolerance(1, abs(value)), label == "" or is_summary(label)
        if self.rows < 3 or not (is_close or (is_marked and gap <= place / 2)):
            return False
        is_telling = self.resolution < _SMALL * min(self.high - self.low, abs(value)) / 10
        # Among small counts, any ordinary value is near the mean.
        step = min(self.resolution, place) if is_close else place
        is_coarse = step > _SMALL_AT_THE_END * (self.high - self.low)
        if label == "" or (is_coarse if is_summary(label) else is_telling):
            raise DoubtfulTotal(row, "the mean of the rows above it")
        return is_summary(label)


def _categories(label_of: LabelOf, totals: list[int], suspects: Collection[int], rows: range) -> set[str | None]:
    """Return the labels of totals that ordinary rows bear too: a group of patients called ALL, or a blank."""
    labels = {label for label in map(label_of, totals) if label == "" or is_summary(label)}
    if not labels:
        return set()
    ends = (range(row - NEARBY_ROWS, row + NEARBY_ROWS) for row in (totals[0], totals[-1]))
    others = {row: label_of(row) for row in set().union(*ends).difference(totals, suspects) if row in rows}
    # A blank among the last rows may be that of another statistic.
    return labels.intersection(label for row, label in others.items() if label or row < rows.stop - LAST_ROWS)


def _spacing(values: np.ndarray) -> float:
    """Return the step of which most values are multiples. Among round thousands, a coincidence is no rarity."""
    place = _resolution(values)
    steps = np.round(values / place, 3) if place else values[:0]
    whole = steps[(np.abs(steps) < 2**53) & (steps == steps.round())].astype(np.int64)
    return place * (int(np.gcd.reduce(whole)) or 1)


def _resolution(values: np.ndarray) -> float:
    """Return the last decimal place that most values use. A mean below them may use more."""
    values = values[np.isfinite(values)]
    places = (d for d in range(16) if np.count_nonzero(values.round(d) != values) <= len(values) // 10)
    return 10.0 ** -next(places, 300) if len(values) else 0.0
