//! Loads, stores and atomics of a batch, for `values`. Adjacent cells are accessed as vectors. A
//! buffer is never accessed for an inactive lane, as another thread may own its cell.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, types};

use super::address::{Cells, Pattern, Pointer};
use super::lanes::{Batch, LaneValues, NO_TRAP, Registers, scalar_type};
use super::layout::{UNUSED_CELL, ZERO_CELL};
use super::mask::Tests;
use crate::ir::{Atomic, Binary, Ty};

impl Batch<'_> {
    /// An aligned load is a relaxed atomic one on every processor that Cranelift serves.
    fn load_one(&mut self, cells: &Cells, (base, offset): Pointer) -> clif::Value {
        let ty = scalar_type(cells.ty);
        match cells.ty {
            _ if cells.bytes == 2 => self.out.ins().uload16(ty, NO_TRAP, base, offset),
            Ty::U32x2 => {
                let low = self.out.ins().load(types::F64, NO_TRAP, base, offset);
                let vector = self.out.ins().scalar_to_vector(types::F64X2, low);
                self.bitcast(ty, vector)
            }
            _ => self.out.ins().load(ty, NO_TRAP, base, offset),
        }
    }

    fn store_one(&mut self, cells: &Cells, (base, offset): Pointer, value: clif::Value) {
        let value = match cells.ty {
            _ if cells.bytes == 2 => self.out.ins().ireduce(types::I16, value),
            Ty::U32x2 => self.low_half(value),
            _ => value,
        };
        self.out.ins().store(NO_TRAP, value, base, offset);
    }

    fn low_half(&mut self, vector: clif::Value) -> clif::Value {
        let halves = self.bitcast(types::F64X2, vector);
        self.out.ins().extractlane(halves, 0)
    }

    /// The address of the one cell of all lanes, or that of a cell in the header if no active lane
    /// passes the guard.
    fn uniform_pointer(&mut self, cells: &Cells, otherwise: usize) -> Pointer {
        let passes = match cells.guard {
            None => return cells.start,
            Some(LaneValues::Uniform(passes)) => passes,
            Some(ref guard) => self.active_where(guard),
        };
        let own = self.out.ins().iadd_imm_s(cells.start.0, i64::from(cells.start.1));
        let other = self.out.ins().iadd_imm_u(self.scratch, otherwise as i64);
        (self.out.ins().select(passes, own, other), 0)
    }

    fn test_guard(&mut self, cells: &Cells) -> Tests {
        cells.guard.as_ref().map(|guard| self.test_all(guard, true)).unwrap_or_default()
    }

    fn has_vectors(&self, cells: &Cells, pattern: &Pattern) -> bool {
        !self.is_by_lane(cells.ty)
            && !cells.is_atomic
            && pattern.is_contiguous(self.lanes, self.part_lanes(cells.ty), cells.bytes)
    }

    fn load_pattern(&mut self, cells: &Cells, pattern: &Pattern) -> Registers {
        if !self.has_vectors(cells, pattern) {
            let mut last = None;
            return self.gather(cells.ty, |this, lane| {
                let at = pattern.pointer(lane);
                let again = last.filter(|&(before, _)| before == at);
                last.insert(again.unwrap_or_else(|| (at, this.load_one(cells, at)))).1
            });
        }
        let (ty, firsts) =
            (self.part_type(cells.ty), (0..self.lanes).step_by(self.part_lanes(cells.ty) as usize));
        let load = |(base, offset)| match cells.bytes {
            2 => self.out.ins().uload16x4(NO_TRAP, base, offset),
            _ => self.out.ins().load(ty, NO_TRAP, base, offset),
        };
        firsts.map(|lane| pattern.pointer(lane)).map(load).collect()
    }

    fn store_pattern(&mut self, cells: &Cells, pattern: &Pattern, value: &LaneValues) {
        if !self.has_vectors(cells, pattern) {
            return (0..self.lanes).for_each(|lane| {
                let value = self.lane(value, cells.ty, lane);
                self.store_one(cells, pattern.pointer(lane), value);
            });
        }
        for (lane, mut part) in
            (0..).step_by(self.part_lanes(cells.ty) as usize).zip(self.parts(value, cells.ty))
        {
            if cells.bytes == 2 {
                let low_bits = self.filled(types::I32X4, 0xffff);
                let words = self.out.ins().band(part, low_bits);
                let packed = self.out.ins().unarrow(words, words);
                part = self.low_half(packed);
            }
            let (base, offset) = pattern.pointer(lane);
            self.out.ins().store(NO_TRAP, part, base, offset);
        }
    }

    pub(super) fn load(&mut self, cells: &Cells) -> LaneValues {
        let ty = cells.ty;
        if cells.is_uniform() {
            let at = self.uniform_pointer(cells, ZERO_CELL);
            let scalar = self.load_one(cells, at);
            if ty == Ty::F32 && self.lanes > 1 {
                // Only a splat that follows its load at once becomes one instruction with it.
                self.splat(scalar);
            }
            let loaded = LaneValues::Uniform(scalar);
            return match &cells.guard {
                None | Some(LaneValues::Uniform(_)) => loaded,
                Some(guard) => {
                    let zero = LaneValues::Uniform(self.constant(ty, 0));
                    self.choose(ty, [guard, &loaded, &zero])
                }
            };
        }
        let slow = |this: &mut Self| {
            this.for_each_cell(cells, &[], true, |this, at, _| Some(this.load_one(cells, at)))
        };
        let mut tests = Tests::new();
        if let Some(pattern) = self.pattern(cells, &mut tests) {
            tests.extend(self.test_guard(cells));
            if !(cells.is_scratch && pattern.is_compact()) {
                tests.extend(self.test_full());
            }
            let fast = |this: &mut Self| this.load_pattern(cells, &pattern);
            return LaneValues::Varying(self.fast_or_slow(&tests, fast, slow));
        }
        let tests = match &cells.guard {
            Some(guard @ LaneValues::Varying(_)) if !self.is_full => {
                let (passes, mask) = (self.active_where(guard), self.active());
                Tests::from_elem(self.out.ins().icmp(IntCC::Equal, passes, mask), 1)
            }
            _ => self.test_guard(cells),
        };
        let fast = |this: &mut Self| match this.guess_consecutive(cells) {
            Some((mut tests, pattern)) => {
                tests.extend(this.test_full());
                let whole = |this: &mut Self| this.load_pattern(cells, &pattern);
                this.either(&tests, false, whole, |this| this.load_scattered(cells))
            }
            None => this.load_scattered(cells),
        };
        LaneValues::Varying(self.fast_or_slow(&tests, fast, slow))
    }

    /// Loads cells that are in bounds for the active lanes. The others get indices of zero, and so an
    /// address between the start of the memory and an active lane's cell.
    fn load_scattered(&mut self, cells: &Cells) -> Registers {
        let mut cells = cells.clone();
        for index in cells.indices.iter_mut().filter(|_| !self.is_full).collect::<Vec<_>>() {
            let (parts, active) = (self.parts(&index.lanes, index.ty), self.active_parts(index.ty));
            let masked = parts.into_iter().zip(active).map(|(part, active)| match index.ty {
                Ty::U32 => self.out.ins().band(part, active),
                ty => {
                    let zero = self.constant(ty, 0);
                    self.select(active, part, zero)
                }
            });
            index.lanes = LaneValues::Varying(masked.collect());
        }
        self.gather(cells.ty, |this, lane| {
            let at = this.pointer(&cells, lane);
            this.load_one(&cells, at)
        })
    }

    pub(super) fn store(&mut self, cells: &Cells, value: &LaneValues) {
        if let (true, &LaneValues::Uniform(value)) = (cells.is_uniform(), value) {
            let at = self.uniform_pointer(cells, UNUSED_CELL);
            return self.store_one(cells, at, value);
        }
        let mut tests = self.test_guard(cells);
        let pattern = self.pattern(cells, &mut tests);
        // In scratch memory an inactive lane can store its cell's old value, if it has its own cell.
        let blends = !self.is_full
            && cells.is_scratch
            && pattern.as_ref().is_some_and(|pattern| {
                let is_apart = |two: &[i32]| two[1] - two[0] >= cells.bytes.cast_signed();
                pattern.is_compact()
                    && pattern.distances[..self.lanes as usize].windows(2).all(is_apart)
            });
        if !blends {
            tests.extend(self.test_full());
        }
        let whole = |this: &mut Self, pattern: &Pattern| {
            let mut value = value.clone();
            if blends {
                let (new, old) = (this.parts(&value, cells.ty), this.load_pattern(cells, pattern));
                value = LaneValues::Varying(this.blend(cells.ty, &new, &old));
            }
            this.store_pattern(cells, pattern, &value);
            Registers::new()
        };
        let scattered = |this: &mut Self| {
            for lane in 0..this.lanes {
                let (at, value) = (this.pointer(cells, lane), this.lane(value, cells.ty, lane));
                this.store_one(cells, at, value);
            }
            Registers::new()
        };
        let fast = |this: &mut Self| match &pattern {
            Some(pattern) => whole(this, pattern),
            None => match this.guess_consecutive(cells) {
                Some((tests, guess)) => {
                    this.either(&tests, false, |this| whole(this, &guess), scattered)
                }
                None => scattered(this),
            },
        };
        self.fast_or_slow(&tests, fast, |this| {
            this.for_each_cell(cells, &[value], false, |this, at, values| {
                this.store_one(cells, at, values[0]);
                None
            })
        });
    }

    /// Emits an atomic operation on integers, and returns the old values if they are `used`. `values`
    /// holds the operand, and for a compare-and-swap also the expected value.
    pub(super) fn atomic(
        &mut self,
        kind: Atomic,
        cells: &Cells,
        values: &[&LaneValues],
        used: bool,
    ) -> Option<LaneValues> {
        let slow = |this: &mut Self| {
            this.for_each_cell(cells, values, used, |this, at, values| {
                Some(this.update(kind, cells, at, values))
            })
        };
        let fast = |this: &mut Self| {
            let olds = this.gather(cells.ty, |this, lane| {
                let values: Registers =
                    values.iter().map(|value| this.lane(value, cells.ty, lane)).collect();
                let at = this.pointer(cells, lane);
                let old = this.update(kind, cells, at, &values);
                if used { old } else { this.constant(cells.ty, 0) }
            });
            if used { olds } else { Registers::new() }
        };
        // A locked instruction takes longer than the loop around it.
        let olds = if cells.is_scratch || self.lanes == 1 {
            let mut tests = self.test_guard(cells);
            tests.extend(self.test_full());
            self.fast_or_slow(&tests, fast, slow)
        } else {
            slow(self)
        };
        used.then(|| self.varying(olds))
    }

    fn update(
        &mut self,
        kind: Atomic,
        cells: &Cells,
        at: Pointer,
        values: &[clif::Value],
    ) -> clif::Value {
        let ty = cells.ty;
        let (op, locked) = match (kind, ty.is_signed()) {
            (Atomic::Add, _) => (Some(Binary::Add), AtomicRmwOp::Add),
            (Atomic::And, _) => (Some(Binary::And), AtomicRmwOp::And),
            (Atomic::Or, _) => (Some(Binary::Or), AtomicRmwOp::Or),
            (Atomic::Xor, _) => (Some(Binary::Xor), AtomicRmwOp::Xor),
            (Atomic::Min, true) => (Some(Binary::Min), AtomicRmwOp::Smin),
            (Atomic::Min, false) => (Some(Binary::Min), AtomicRmwOp::Umin),
            (Atomic::Max, true) => (Some(Binary::Max), AtomicRmwOp::Smax),
            (Atomic::Max, false) => (Some(Binary::Max), AtomicRmwOp::Umax),
            (Atomic::Exchange | Atomic::Compare(_), _) => (None, AtomicRmwOp::Xchg),
        };
        if !cells.is_scratch {
            let address = self.out.ins().iadd_imm_s(at.0, i64::from(at.1));
            return match *values {
                [value, expected] => self.out.ins().atomic_cas(NO_TRAP, address, expected, value),
                _ => {
                    self.out.ins().atomic_rmw(scalar_type(ty), NO_TRAP, locked, address, values[0])
                }
            };
        }
        // One thread runs the whole workgroup, so workgroup memory needs no atomic instruction.
        let old = self.load_one(cells, at);
        let mut new = op.map_or(values[0], |op| self.combine(op, ty, old, values[0]));
        if let [_, expected] = *values {
            let matches = self.combine(Binary::Eq, ty, old, expected);
            new = self.select(matches, new, old);
        }
        self.store_one(cells, at, new);
        old
    }
}
