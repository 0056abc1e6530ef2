//! Pointers, and arithmetic on them.
//!
//! A pointer is one wide term, so that it is moved, chosen and compared as an integer is. From its
//! lowest bits up it has its address, the start and the end of its object, a tag that tells objects
//! with the same bounds apart, and one bit for whether the object is a slot of this function. All
//! but the address is its provenance. An object that starts at null is no object.

use irpipe_ir::{Flags, Global, GlobalKind, Linkage, Opcode, Type, TypeKind};

use super::{Encoded, Encoder, Lane, LaneType, Source, Unencoded, require};
use crate::prove::term::{Operator, Side, Term};

/// With fewer there would be no room for the slots.
pub(super) const LEAST_ADDRESS_BITS: u32 = 32;
const TAG_BITS: u32 = 8;

impl Encoder<'_> {
    pub(super) fn address_bits(&self) -> u32 {
        self.f.data_layout().pointer_bits(0)
    }

    pub(super) fn pointer_width(&self) -> u32 {
        self.input_width(LaneType::Pointer) + 1
    }

    /// A pointer from outside lacks the bit of a slot.
    pub fn input_width(&self, ty: LaneType) -> u32 {
        match ty {
            LaneType::Bits(bits) => bits,
            LaneType::Pointer => 3 * self.address_bits() + TAG_BITS,
        }
    }

    /// An input or a choice as the bits of a lane. A pointer is always its provenance joined to its
    /// address, so that pointers with one provenance have one term for it.
    pub fn widen(&self, bits: Term, ty: LaneType) -> Term {
        let t = self.terms;
        match ty {
            LaneType::Bits(_) => bits,
            LaneType::Pointer => t.concat(
                t.concat(Term::FALSE, self.provenance(bits)),
                self.address(bits),
            ),
        }
    }

    pub fn address(&self, pointer: Term) -> Term {
        self.terms.extract(pointer, 0, self.address_bits())
    }

    pub fn provenance(&self, pointer: Term) -> Term {
        let below = self.address_bits();
        self.terms
            .extract(pointer, below, self.terms.width(pointer) - below)
    }

    /// The start and the end of its object.
    pub fn bounds(&self, pointer: Term) -> [Term; 2] {
        let width = self.address_bits();
        [width, 2 * width].map(|lowest| self.terms.extract(pointer, lowest, width))
    }

    pub fn is_slot(&self, pointer: Term) -> Term {
        self.terms.is_negative(pointer)
    }

    pub(super) fn pointer_to_slot(&self, start: u64, size: u64) -> Term {
        let t = self.terms;
        let [start, end] =
            [start, start + size].map(|at| t.constant(self.address_bits(), &at.into()));
        let pointer = t.join([end, start, start]);
        t.join([Term::TRUE, t.number(TAG_BITS, 0), pointer])
    }

    /// Null gives no access to anything, so it may gain an object. A pointer that merely has its
    /// address must keep its own, since a `getelementptr` can lead back into it.
    pub(super) fn pointers_differ(&self, old: Term, new: Term) -> Term {
        let t = self.terms;
        let other_object = t.differ(self.provenance(old), self.provenance(new));
        let matters = t.not(t.is_zero(old));
        t.or(
            t.differ(self.address(old), self.address(new)),
            t.and(matters, other_object),
        )
    }

    /// Notes that the outside can see these. The address that a slot has here is made up.
    pub fn expose(&mut self, types: &[LaneType], lanes: &[Lane]) {
        for (ty, lane) in types.iter().zip(lanes) {
            if *ty == LaneType::Pointer {
                self.gap_if(self.is_slot(lane.bits));
            }
        }
    }

    /// An integer, or the address of a pointer.
    pub(super) fn as_number(&mut self, ty: LaneType, lane: Lane) -> Lane {
        if ty != LaneType::Pointer {
            return lane;
        }
        self.expose(&[ty], &[lane]);
        let bits = self.address(lane.bits);
        Lane { bits, ..lane }
    }

    pub(super) fn global(&self, global: Global) -> Encoded<Term> {
        let t = self.terms;
        let info = self.f.global(global);
        require(!info.name().is_empty() && info.attachment("absolute_symbol").is_none())?;
        let source = Source::Global(info.name().to_vec());
        let mut pointer = self
            .inputs
            .get(source, &[], self.input_width(LaneType::Pointer))
            .bits;
        if info.kind() == GlobalKind::Variable && info.linkage() != Linkage::ExternWeak {
            // It may be larger than its type here says.
            let size = self.f.alloc_size(info.value_type()).unwrap_or(0);
            let align = info.align().unwrap_or(1);
            let width = self.address_bits();
            // If it had no room the assumptions would contradict each other, and prove anything.
            require(size.max(align).checked_shr(width - 1).unwrap_or(0) == 0)?;
            let address = self.address(pointer);
            self.inputs.assume(t.not(t.is_zero(address)));
            self.inputs
                .assume(t.not(self.is_misaligned(address, align)));
            let rest = t.extract(pointer, 2 * width, width + TAG_BITS);
            pointer = t.join([rest, address, address]);
            let [start, end] = self.bounds(pointer);
            let is_too_small = t.less(t.sub(end, start), t.constant(t.width(end), &size.into()));
            self.inputs
                .assume(t.not(t.or(t.less(end, start), is_too_small)));
        }
        Ok(self.widen(pointer, LaneType::Pointer))
    }

    pub(super) fn is_misaligned(&self, address: Term, align: u64) -> Term {
        let t = self.terms;
        match align.trailing_zeros().min(t.width(address)) {
            0 => Term::FALSE,
            bits => t.not(t.is_zero(t.extract(address, 0, bits))),
        }
    }

    /// Whether an address lies in the object of a pointer, or just past it.
    pub(super) fn is_in_bounds(&self, pointer: Term, address: Term) -> Term {
        let t = self.terms;
        let [start, end] = self.bounds(pointer);
        t.not(t.any([
            t.is_zero(start),
            t.less(address, start),
            t.less(end, address),
        ]))
    }

    /// One lane of a `getelementptr`. Its flags are checked after each index.
    pub(super) fn element_pointer(
        &mut self,
        mut flags: Flags,
        source: Type,
        base: Lane,
        indices: &[Lane],
    ) -> Encoded<Lane> {
        let t = self.terms;
        let is_in_bounds = flags.contains(Flags::IN_BOUNDS);
        if is_in_bounds {
            flags = flags | Flags::NUSW;
        } else if !flags.is_empty() {
            // Whether this wraps depends on where the object lies.
            self.expose(&[LaneType::Pointer], &[base]);
        }
        let start = self.address(base.bits);
        let width = t.width(start);
        let mut no_wrap = flags & Flags::NUW;
        if flags.contains(Flags::NUSW) {
            no_wrap = no_wrap | Flags::NSW;
        }
        let mut offset = Lane::plain(t.number(width, 0));
        let mut address = start;
        let mut causes = vec![base.poison];
        let mut outer = None;
        for &index in indices {
            let (ty, count, stride) = self.element(outer, source, index)?;
            outer = Some(ty);
            let truncation = if t.width(count.bits) > width {
                no_wrap
            } else {
                Flags::NONE
            };
            let count = self.resize(truncation, true, count, width);
            require(stride.checked_shr(width - 1).unwrap_or(0) == 0)?;
            let stride = Lane::plain(t.constant(width, &stride.into()));
            let step = self.binary(Opcode::Mul, no_wrap, count, stride)?;
            offset = self.binary(Opcode::Add, no_wrap, offset, step)?;
            let next = t.add(address, step.bits);
            let carries = self.overflows(Operator::Add, false, address, step.bits);
            if flags.contains(Flags::NUSW) {
                causes.push(t.xor(carries, t.is_negative(step.bits)));
            }
            if flags.contains(Flags::NUW) {
                causes.push(carries);
            }
            if is_in_bounds {
                let stays = t.all([address, next].map(|at| self.is_in_bounds(base.bits, at)));
                // The language reference excuses an index of zero, and LLVM a step of zero. A proof
                // has to hold under both readings.
                let excuse = match self.side {
                    Side::Old => step.bits,
                    Side::New => index.bits,
                };
                causes.push(t.not(t.or(t.is_zero(excuse), stays)));
            }
            address = next;
        }
        Ok(Lane {
            bits: t.concat(self.provenance(base.bits), address),
            poison: t.or(offset.poison, t.any(causes)),
        })
    }

    /// The type that an index selects, and how many times how many bytes further on that lies.
    fn element(
        &self,
        outer: Option<Type>,
        source: Type,
        index: Lane,
    ) -> Encoded<(Type, Lane, u64)> {
        let (t, f) = (self.terms, self.f);
        let ty = match outer.map(|ty| (ty, f.type_kind(ty))) {
            None => source,
            Some((_, TypeKind::Array { element, .. })) => element,
            // The lanes of a vector are packed, whatever their own alignment is.
            Some((_, TypeKind::Vector { element, .. }))
                if f.size_in_bits(element) == f.alloc_size(element).map(|size| 8 * size) =>
            {
                element
            }
            Some((parent, TypeKind::Struct { fields, .. })) if !f.is_scalable(parent) => {
                let field = t.as_constant(index.bits).ok_or(Unencoded)?.low() as usize;
                let offset = f.field_offset(parent, field).ok_or(Unencoded)?;
                let once = Lane::plain(t.number(self.address_bits(), 1));
                return Ok((fields[field], once, offset));
            }
            _ => return Err(Unencoded),
        };
        require(!f.is_scalable(ty))?;
        Ok((ty, index, f.alloc_size(ty).ok_or(Unencoded)?))
    }
}
