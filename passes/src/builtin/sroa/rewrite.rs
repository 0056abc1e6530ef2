//! Gives each piece of a slot an alloca of its own, and turns each access into one for each piece
//! that it covers.
//!
//! An integer that spans several pieces is put together with shifts, and taken apart with them.
//! Each piece is frozen first, so that poison in one field does not spread to its neighbour.

use std::ops::Range;

use irpipe_ir::{
    AttributeKind, Builder, Flags, Function, FunctionEditor, Inst, Opcode, Place, Result, Set,
    Type, Value,
};

use super::slices::{Kind, Layout, Piece, Slice, members};
use crate::utilities::{declare_fragment, erase_dead_code, suffixed, underlying_object};

/// The allocas that are worth another look after a cut.
pub(super) struct Cut {
    pub(super) pieces: Vec<Inst>,
    /// Those that the slot was copied to or from, which now have finer accesses.
    pub(super) partners: Vec<Inst>,
}

pub(super) fn cut(f: &mut FunctionEditor, alloca: Inst, layout: &Layout) -> Result<Cut> {
    let rewriter = Rewriter {
        layout,
        slots: make_slots(f, alloca, layout)?,
    };
    let mut partners = Vec::new();
    // The pointers on the other sides of copies. One may be a load of this slot that is yet to
    // come.
    let mut others = Vec::new();
    for slice in &layout.slices {
        match slice.kind {
            Kind::Load(ty) => rewriter.rewrite_load(f, slice, ty)?,
            Kind::Store(ty) => rewriter.rewrite_store(f, slice, ty)?,
            Kind::Fill => rewriter.rewrite_fill(f, slice)?,
            Kind::CopyIn | Kind::CopyOut => {
                let other = rewriter.rewrite_copy(f, slice)?;
                let is_candidate = |&inst: &Inst| {
                    f.opcode(inst) == Opcode::Alloca && f.block_of(inst) == f.entry()
                };
                partners.extend(underlying_object(f, other).as_inst().filter(is_candidate));
                f.erase(slice.inst)?;
                others.extend(other.as_inst());
            }
        }
    }
    for &marker in &layout.markers {
        rewriter.copy_marker(f, marker)?;
    }
    f.erase_all(&[&layout.markers[..], &layout.addresses, &[alloca]].concat())?;
    for other in others {
        erase_dead_code(f, other)?;
    }
    Ok(Cut {
        pieces: rewriter.slots,
        partners,
    })
}

fn make_slots(f: &mut FunctionEditor, alloca: Inst, layout: &Layout) -> Result<Vec<Inst>> {
    let records = Set::from_iter(f.debug_uses(alloca));
    let mut slots = Vec::new();
    for (number, piece) in layout.pieces.iter().enumerate() {
        let ty = piece
            .ty
            .map_or_else(|| f.array_type(Type::I8, piece.size()), Ok)?;
        let name = if f.name_of(alloca).is_empty() {
            Vec::new()
        } else {
            suffixed(f, alloca, &format!(".sroa.{number}"))
        };
        let align = aligned_at(f.align(alloca).unwrap_or(1), piece.bytes.start)
            .max(f.align_of(ty).unwrap_or(1));
        let space = f.type_of(alloca).address_space().unwrap_or(0);
        let slot = f
            .before(alloca)
            .named(name)
            .aligned(align)
            .alloca_in(space, ty)?;
        for &record in &records {
            declare_fragment(f, record, slot, piece.bytes.start, piece.size())?;
        }
        slots.push(slot);
    }
    for record in records {
        if f.record_kind(record) == irpipe_ir::RecordKind::Declare {
            f.erase_record(record)?;
        }
    }
    Ok(slots)
}

/// The alignment of an address that lies `offset` bytes past one with the alignment `base`.
fn aligned_at(base: u64, offset: u64) -> u64 {
    1 << (base | offset).trailing_zeros()
}

/// The same bits as another type of the same size.
fn convert(b: &mut Builder, value: Value, to: Type) -> Result<Value> {
    let from = b.type_of(value);
    if from == to {
        return Ok(value);
    }
    let bits = Type::int(b.size_in_bits(from).expect("a piece has a size") as u32);
    match (from.is_pointer(), to.is_pointer()) {
        (true, _) => b
            .ptrtoint(value, bits)
            .and_then(|value| convert(b, value, to)),
        (_, true) => convert(b, value, bits).and_then(|value| b.inttoptr(value, to)),
        _ => b.bitcast(value, to),
    }
}

struct Rewriter<'a> {
    layout: &'a Layout,
    /// The alloca of each piece.
    slots: Vec<Inst>,
}

impl Rewriter<'_> {
    fn pieces_of(&self, bytes: &Range<u64>) -> impl Iterator<Item = (&Piece, Inst)> {
        self.layout
            .pieces_of(bytes)
            .map(|index| (&self.layout.pieces[index], self.slots[index]))
    }

    /// How many bits up a piece lies in the integer that `bytes` hold.
    fn shift_of(f: &Function, piece: &Piece, bytes: &Range<u64>) -> i64 {
        let below = if f.data_layout().is_big_endian() {
            bytes.end - piece.bytes.end
        } else {
            piece.bytes.start - bytes.start
        };
        8 * below as i64
    }

    fn bytes_of(f: &Function, start: u64, ty: Type) -> Range<u64> {
        start..start + f.store_size(ty).expect("what is accessed has a size")
    }

    /// Reads a scalar from the pieces that it lies in.
    fn read(&self, b: &mut Builder, start: u64, ty: Type) -> Result<Value> {
        let bytes = Self::bytes_of(b, start, ty);
        let wide = Type::int(8 * (bytes.end - bytes.start) as u32);
        let mut whole = None;
        for (piece, slot) in self.pieces_of(&bytes) {
            let part = b.load(piece.ty.expect("a piece that is loaded has a type"), slot)?;
            if piece.bytes == bytes {
                return convert(b, part, ty);
            }
            // The whole may be taken apart again, so poison in this piece must not reach its
            // neighbours.
            let part = b.freeze(part)?;
            let part = convert(b, part, piece.integer_type())?;
            let mut part = b.zext(part, wide)?;
            if let shift @ 1.. = Self::shift_of(b, piece, &bytes) {
                let shift = b.int(wide, shift);
                part = b.shl(part, shift)?;
            }
            whole = Some(whole.map_or(Ok(part), |lower| b.or(lower, part))?);
        }
        convert(b, whole.expect("an access covers a piece"), ty)
    }

    /// Writes a scalar to the pieces that it lies in.
    fn write(&self, b: &mut Builder, start: u64, value: Value) -> Result<()> {
        let bytes = Self::bytes_of(b, start, b.type_of(value));
        let wide = Type::int(8 * (bytes.end - bytes.start) as u32);
        for (piece, slot) in self.pieces_of(&bytes) {
            let mut part = value;
            if piece.bytes != bytes {
                part = convert(b, part, wide)?;
                if let shift @ 1.. = Self::shift_of(b, piece, &bytes) {
                    let shift = b.int(wide, shift);
                    part = b.lshr(part, shift)?;
                }
                part = b.trunc(part, piece.integer_type())?;
            }
            let part = convert(
                b,
                part,
                piece.ty.expect("a piece that is stored has a type"),
            )?;
            b.store(part, slot)?;
        }
        Ok(())
    }

    fn rewrite_load(&self, f: &mut FunctionEditor, slice: &Slice, ty: Type) -> Result<()> {
        let mut b = f.before(slice.inst);
        let mut result = b.poison(ty);
        for member in members(&b, ty).into_iter().flatten() {
            let value = self.read(&mut b, slice.bytes.start + member.offset, member.ty)?;
            result = if member.path.is_empty() {
                value
            } else {
                b.insert_value(result, value, &member.path)?
            };
        }
        // A load of one whole piece still promises what the old one did, and promotion keeps that
        // as an assumption.
        if let Some(load) = result.as_inst().filter(|&it| f.opcode(it) == Opcode::Load) {
            for promise in ["nonnull", "noundef"] {
                let node = f.attachment(slice.inst, promise);
                f.set_attachment(load, promise, node)?;
            }
        }
        f.replace_all(&[(slice.inst, result)])
    }

    fn rewrite_store(&self, f: &mut FunctionEditor, slice: &Slice, ty: Type) -> Result<()> {
        let stored = f.operand(slice.inst, 0);
        let mut b = f.before(slice.inst);
        for member in members(&b, ty).into_iter().flatten() {
            let value = if member.path.is_empty() {
                stored
            } else {
                b.extract_value(stored, &member.path)?
            };
            self.write(&mut b, slice.bytes.start + member.offset, value)?;
        }
        f.erase(slice.inst)
    }

    fn rewrite_fill(&self, f: &mut FunctionEditor, slice: &Slice) -> Result<()> {
        let byte = f.operand(slice.inst, 2);
        let size_type = f.type_of(f.operand(slice.inst, 3));
        let mut b = f.before(slice.inst);
        for (piece, slot) in self.pieces_of(&slice.bytes) {
            let Some(ty) = piece.ty else {
                let align = b.align(slot);
                let size = b.int(size_type, piece.size() as i64);
                b.aligned(align).memset(slot, byte, size)?;
                continue;
            };
            let repeated = |b: &Builder, byte: u8| {
                b.wide_int(piece.integer_type(), &vec![byte; piece.size() as usize])
            };
            let value = match b.as_unsigned(byte) {
                Some(0) => b.zero(ty),
                Some(byte) => repeated(&b, byte as u8),
                None if piece.size() == 1 => byte,
                None => {
                    let ones = repeated(&b, 1);
                    let wide = b.zext(byte, piece.integer_type())?;
                    b.mul(wide, ones)?
                }
            };
            let value = convert(&mut b, value, ty)?;
            b.store(value, slot)?;
        }
        f.erase(slice.inst)
    }

    /// Returns the pointer on the other side. That cannot point into this slot, whose address has
    /// gone nowhere else.
    fn rewrite_copy(&self, f: &mut FunctionEditor, slice: &Slice) -> Result<Value> {
        let is_incoming = slice.kind == Kind::CopyIn;
        let other_position = usize::from(is_incoming);
        let other = f.operand(slice.inst, 1 + other_position);
        let promised = f
            .call_attributes(slice.inst, Place::Parameter(other_position))
            .get(AttributeKind::Alignment);
        let other_align = promised.and_then(|it| it.as_int()).unwrap_or(1);
        let size_type = f.type_of(f.operand(slice.inst, 3));
        let index_type = Type::int(
            f.data_layout()
                .index_bits(f.type_of(other).address_space().unwrap_or(0)),
        );

        let mut b = f.before(slice.inst);
        for (piece, slot) in self.pieces_of(&slice.bytes) {
            let offset = piece.bytes.start - slice.bytes.start;
            let align = aligned_at(other_align, offset);
            let index = b.int(index_type, offset as i64);
            let address = if offset == 0 {
                other
            } else {
                b.with_flags(Flags::IN_BOUNDS)
                    .gep(Type::I8, other, &[index])?
            };
            let (to, from) = if is_incoming {
                (slot.into(), address)
            } else {
                (address, slot.into())
            };
            match piece.ty {
                Some(ty) => {
                    let value = b.aligned(is_incoming.then_some(align)).load(ty, from)?;
                    b.aligned((!is_incoming).then_some(align))
                        .store(value, to)?;
                }
                None => {
                    let align = align.min(b.align(slot).unwrap_or(1));
                    let size = b.int(size_type, piece.size() as i64);
                    b.aligned(align).memcpy(to, from, size)?;
                }
            }
        }
        Ok(other)
    }

    /// Gives the pieces that stay in memory the lifetime that the slot had.
    fn copy_marker(&self, f: &mut FunctionEditor, marker: Inst) -> Result<()> {
        // The pointer is the last operand. Before LLVM 22 a size stands before it.
        let last = f.call_arguments(marker).len();
        for (piece, &slot) in self
            .layout
            .pieces
            .iter()
            .zip(&self.slots)
            .filter(|(piece, _)| piece.ty.is_none())
        {
            let copy = f.before(marker).copy(marker)?;
            f.set_operand(copy, last, slot)?;
            if last == 2 {
                let size = f.int(Type::I64, piece.size() as i64);
                f.set_operand(copy, 1, size)?;
            }
        }
        Ok(())
    }
}
