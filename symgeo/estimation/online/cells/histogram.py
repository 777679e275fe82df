"""Thin a long array at the speed of memory, without sorting it.

The leading bits of ``|x - origin| + floor`` index a histogram whose bins widen with the distance from the origin. Each
bin sums four moments, and becomes a two-point Gauss rule. The values in the tails are set aside as they are.
"""

import ctypes
import math
from collections.abc import Callable
from functools import cache

import numpy as np

from symgeo.compiling import jit
from symgeo.compiling.threads import share_out
from symgeo.estimation.online.rows import Rows, joined

FEWEST_VALUES = 1 << 17  # below this, sorting is as quick
_BINS_PER_OCTAVE = 64
_SHIFT = 52 - int(math.log2(_BINS_PER_OCTAVE))  # the bits of a double that lie below those of its bin
_MOST_OCTAVES = 100
_PILOT, _PILOT_TAIL = 8192, 1
_CLEARANCE = 4  # bins between the histogram and the ends of the data, where the density may be singular
_FULLEST_BIN = 0.01  # as a share of the values
_FEWEST_JUDGED, _LEAST_VARIANCE = 64, 1 / 48  # a bin with an even filling has the variance 1/12
_VALUES_PER_PIECE, _MOST_PIECES = 1 << 18, 8

_GROUP = 32  # values whose bins are found together, in vector registers
_REALS, _WORDS, _FLAGS = (f"<{_GROUP} x {kind}>" for kind in ("double", "i64", "i1"))
_ARGUMENTS = "".join(
    f"  %{name}.one = insertelement {_REALS} poison, double %{name}, i32 0\n"
    f"  %{name}s = shufflevector {_REALS} %{name}.one, {_REALS} poison, <{_GROUP} x i32> zeroinitializer\n"
    for name in ("origin", "floor", "lo", "hi")
)
_PREFETCHES = "".join(
    f"  %line{k} = getelementptr double, ptr %start, i64 {16 * _GROUP + k}\n"
    f"  call void @llvm.prefetch.p0(ptr %line{k}, i32 0, i32 3, i32 1)\n"
    for k in range(0, _GROUP, 8)
)
# Adds (1, u, u^2, u^3) to a value's slot, with u its place in the bin in octaves.
_COUNT = """
  %slot.at# = getelementptr i64, ptr %earlier.slots, i64 #
  %slot# = load volatile i64, ptr %slot.at#
  %u.at# = getelementptr double, ptr %earlier.us, i64 #
  %u# = load volatile double, ptr %u.at#
  %u.one# = insertelement <4 x double> poison, double %u#, i32 0
  %uuuu# = shufflevector <4 x double> %u.one#, <4 x double> poison, <4 x i32> zeroinitializer
  %a# = shufflevector <4 x double> %uuuu#, <4 x double> splat (double 1.0), <4 x i32> <i32 4, i32 1, i32 6, i32 3>
  %b# = shufflevector <4 x double> %uuuu#, <4 x double> splat (double 1.0), <4 x i32> <i32 4, i32 5, i32 2, i32 3>
  %bb# = fmul <4 x double> %b#, %b#
  %powers# = fmul contract <4 x double> %a#, %bb#
  %sums.at# = getelementptr i8, ptr %table, i64 %slot#
  %old# = load <4 x double>, ptr %sums.at#, align 8
  %new# = fadd contract <4 x double> %old#, %powers#
  store <4 x double> %new#, ptr %sums.at#, align 8"""
_COUNTS = "".join(_COUNT.replace("#", str(k)) for k in range(_GROUP))

# A slot is the offset in bytes of table[bin, side]. Values beyond lo and hi go to the spare slot before the table, so
# that counting needs no branch, and are copied to the tails. The result is their number.
# Each group is counted while the next is binned, since a load that follows a wide store at once has to wait for it. So
# the last group is left to the caller.
_LOOP = f"""
declare {_REALS} @llvm.fabs.v{_GROUP}f64({_REALS})
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
define i64 @bin(ptr noalias %x, i64 %n, double %origin, double %floor, double %lo, double %hi,
                ptr noalias %table, ptr noalias %tails) {{
entry:
  %slots.a = alloca {_WORDS}
  %slots.b = alloca {_WORDS}
  %us.a = alloca {_REALS}
  %us.b = alloca {_REALS}
  store {_WORDS} splat (i64 -32), ptr %slots.b
  store {_REALS} zeroinitializer, ptr %us.b
{_ARGUMENTS}  %first = bitcast {_REALS} %floors to {_WORDS}
  br label %group
group:
  %i = phi i64 [0, %entry], [%i.next, %group.end]
  %outside.before = phi i64 [0, %entry], [%outside.after, %group.end]
  %slots = phi ptr [%slots.a, %entry], [%earlier.slots, %group.end]
  %earlier.slots = phi ptr [%slots.b, %entry], [%slots, %group.end]
  %us = phi ptr [%us.a, %entry], [%earlier.us, %group.end]
  %earlier.us = phi ptr [%us.b, %entry], [%us, %group.end]
  %start = getelementptr double, ptr %x, i64 %i
  %values = load {_REALS}, ptr %start, align 1
{_PREFETCHES}  %offset = fsub {_REALS} %values, %origins
  %offset.bits = bitcast {_REALS} %offset to {_WORDS}
  %side = lshr {_WORDS} %offset.bits, splat (i64 63)
  %size = call {_REALS} @llvm.fabs.v{_GROUP}f64({_REALS} %offset)
  %distance = fadd {_REALS} %size, %floors
  %bits = bitcast {_REALS} %distance to {_WORDS}
  %from.first = sub {_WORDS} %bits, %first
  %bin = lshr {_WORDS} %from.first, splat (i64 {_SHIFT})
  %even = shl {_WORDS} %bin, splat (i64 1)
  %index = or {_WORDS} %even, %side
  %found = shl {_WORDS} %index, splat (i64 5)
  %above = fcmp oge {_REALS} %values, %los
  %below = fcmp ole {_REALS} %values, %his
  %inside = and {_FLAGS} %above, %below
  %chosen = select {_FLAGS} %inside, {_WORDS} %found, {_WORDS} splat (i64 -32)
  store {_WORDS} %chosen, ptr %slots
  %rest = and {_WORDS} %bits, splat (i64 {(1 << _SHIFT) - 1})
  %rest.bits = or {_WORDS} %rest, splat (i64 {np.float64(1).view(np.int64)})
  %one.and.u = bitcast {_WORDS} %rest.bits to {_REALS}
  %places = fsub {_REALS} %one.and.u, splat (double 1.0)
  store {_REALS} %places, ptr %us
{_COUNTS}
  %flags = bitcast {_FLAGS} %inside to i{_GROUP}
  %all.inside = icmp eq i{_GROUP} %flags, -1
  br i1 %all.inside, label %group.end, label %keep
keep:
  %j = phi i64 [0, %group], [%j.next, %keep]
  %outside = phi i64 [%outside.before, %group], [%outside.next, %keep]
  %x.at = getelementptr double, ptr %start, i64 %j
  %kept = load double, ptr %x.at, align 1
  %free = getelementptr double, ptr %tails, i64 %outside
  store double %kept, ptr %free
  %slot.at = getelementptr i64, ptr %slots, i64 %j
  %slot = load i64, ptr %slot.at
  %is.outside = lshr i64 %slot, 63
  %outside.next = add i64 %outside, %is.outside
  %j.next = add i64 %j, 1
  %more.values = icmp slt i64 %j.next, {_GROUP}
  br i1 %more.values, label %keep, label %group.end
group.end:
  %outside.after = phi i64 [%outside.before, %group], [%outside.next, %keep]
  %i.next = add i64 %i, {_GROUP}
  %more.groups = icmp slt i64 %i.next, %n
  br i1 %more.groups, label %group, label %done
done:
  ret i64 %outside.before
}}"""


@cache
def _loop() -> Callable[..., int]:
    address, count = ctypes.c_void_p, ctypes.c_int64
    return jit.compile_ir(_LOOP, "bin", count, address, count, *[ctypes.c_double] * 4, address, address)


def binned(values: np.ndarray, lower_end: float, parts: int = 1) -> list[Rows]:
    """Return weighted values in place of each of an array's equal parts, or none if the bins are too coarse for it.

    ``lower_end`` is that of the support. NaN and infinity are among the values that are set aside.
    """
    pilot = np.sort(values[:: len(values) // _PILOT])
    lower, median, upper = (float(pilot[len(pilot) * k // 4]) for k in (1, 2, 3))
    if not (jit.available() and 0 < upper - lower < 1e300):
        return []
    origin = lower_end if median - lower_end < 2 * (upper - lower) else median
    reach = _CLEARANCE / _BINS_PER_OCTAVE
    least = float(pilot[_PILOT_TAIL]) - origin if origin == lower_end else (upper - lower) / 4
    floor = 2.0 ** (math.frexp(max(least, 1e-300))[1] - 1)
    lo = float(max(pilot[_PILOT_TAIL], pilot[0] + reach * (abs(pilot[0] - origin) + floor)))
    hi = float(min(pilot[-1 - _PILOT_TAIL], pilot[-1] - reach * (abs(pilot[-1] - origin) + floor)))
    octaves = math.log2(max(abs(hi - origin), abs(lo - origin)) / floor + 1)
    if not (lo < lower and upper < hi and octaves < _MOST_OCTAVES):
        return []
    bins = int(octaves + 2) * _BINS_PER_OCTAVE
    filled = _filled(np.ascontiguousarray(values), parts, (origin, floor, lo, hi), bins)
    rules = [_gauss_rules(table, origin, floor, _FULLEST_BIN * len(values) / parts) for table, _ in filled]
    if any(rule is None for rule in rules):
        return []
    return [joined(rule, tails) for rule, (_, tails) in zip(rules, filled, strict=True) if rule]


def _gauss_rules(table: np.ndarray, origin: float, floor: float, fullest: float) -> Rows | None:
    """Return two nodes for each bin, or None if some bin may hide a peak."""
    bins, sides = np.nonzero(table[:, :, 0])
    counts, *sums = table[bins, sides].T
    mean, second, third = (total / counts * _BINS_PER_OCTAVE**k for k, total in enumerate(sums, 1))
    variance = np.maximum(second - mean * mean, 0)
    # A bin that is full, or is filled in a part only, hides a peak. Those at the two ends are cut off by lo and hi.
    peaked = (counts >= _FEWEST_JUDGED) & (variance < _LEAST_VARIANCE)
    if not len(counts) or counts.max() > fullest or peaked.sum() > _cut_off(bins, sides, peaked):
        return None
    skew = (third - 3 * mean * variance - mean**3) / np.where(variance > 1e-9, variance, np.inf) / 2
    radius = np.sqrt(variance + skew * skew) + 1e-300
    places = (mean + skew + np.array([[-1], [1]]) * radius).clip(0, 1)
    weights = counts * (1 + np.array([[1], [-1]]) * skew / radius) / 2
    octave, step = np.divmod(bins, _BINS_PER_OCTAVE)
    nodes = origin + (1 - 2 * sides) * floor * (np.ldexp(1 + (step + places) / _BINS_PER_OCTAVE, octave) - 1)
    return Rows(nodes.reshape(1, -1), weights.ravel())


def _filled(values: np.ndarray, parts: int, grid: tuple[float, ...], bins: int) -> list[tuple[np.ndarray, Rows]]:
    """Return each part's moments by bin and side of the origin, and its values that are not between lo and hi."""
    each = min(-(-len(values) // parts // _VALUES_PER_PIECE), _MOST_PIECES // parts)
    loop, count, pieces = _loop(), parts * each, np.array_split(values, parts * each)
    size = 8 * count * (1 + bins)  # with a spare bin before each table
    memory = np.zeros(size + 8)
    first = -memory.ctypes.data // 8 % 8  # so that no slot straddles two lines of the cache
    tables, tails = memory[first : first + size].reshape(count, -1, 2, 4)[:, 1:], [values[:0]] * count

    def work(k: int) -> None:
        piece, room, n = pieces[k], np.empty(len(pieces[k])), len(pieces[k]) // _GROUP * _GROUP
        used = loop(piece.ctypes.data, n, *grid, tables[k].ctypes.data, room.ctypes.data)
        tails[k] = np.append(room[:used], piece[n - _GROUP :])

    share_out(work, count)
    spans = [slice(first, first + each) for first in range(0, count, each)]
    return [(tables[span].sum(axis=0), Rows(np.concatenate(tails[span])[None])) for span in spans]


def _cut_off(bins: np.ndarray, sides: np.ndarray, peaked: np.ndarray) -> int:
    signed = np.where(sides, -1 - bins, bins)
    return int(peaked[[signed.argmin(), signed.argmax()]].sum())
