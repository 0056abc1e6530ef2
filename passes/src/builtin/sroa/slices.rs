//! Which bytes of a slot each of its uses touches, and the pieces that follow from that.

use std::ops::Range;

use irpipe_ir::{
    AttributeKind, Function, Inst, IntrinsicKind, Module, Op, Opcode, Place, Set, Type, TypeKind,
    Use, Value,
};

use crate::utilities::{PointerUse, field_at, fixed_size, gep_offset, intrinsic_kind, pointer_use};

/// A load or store of an aggregate with more members stays whole, and so does its slot.
const MEMBER_LIMIT: usize = 32;
/// A `memcpy` or `memset` is not cut into more pieces than this, and a load or store not into more
/// than `MEMBER_LIMIT`.
const TRANSFER_LIMIT: usize = 256;
/// A larger value is not turned into an integer, which no processor would have a register for.
const BIT_LIMIT: u64 = 1 << 16;

/// What a use does to its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Load(Type),
    Store(Type),
    /// A `memcpy` or `memmove` out of the slot.
    CopyOut,
    CopyIn,
    Fill,
}

pub(super) struct Slice {
    pub(super) inst: Inst,
    pub(super) kind: Kind,
    pub(super) bytes: Range<u64>,
}

/// The bytes of one scalar that is loaded or stored, with its type, or those of a transfer.
struct Access {
    inst: Inst,
    bytes: Range<u64>,
    ty: Option<Type>,
}

/// A part of the slot that no access starts or ends inside.
pub(super) struct Piece {
    pub(super) bytes: Range<u64>,
    /// The type that it is promoted as. A piece without one is only ever copied, and stays in
    /// memory.
    pub(super) ty: Option<Type>,
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) slices: Vec<Slice>,
    /// In the order of their bytes.
    pub(super) pieces: Vec<Piece>,
    pub(super) markers: Vec<Inst>,
    /// The `getelementptr`s between the slot and its accesses.
    pub(super) addresses: Vec<Inst>,
}

/// One scalar of a value that is loaded or stored.
pub(super) struct Member {
    pub(super) offset: u64,
    pub(super) ty: Type,
    /// Its indices for `extractvalue`; none for a value that is itself a scalar.
    pub(super) path: Vec<u32>,
}

/// The scalars of a type, unless there are too many.
pub(super) fn members(module: &Module, ty: Type) -> Option<Vec<Member>> {
    let mut found = Vec::new();
    let mut pending = vec![Member {
        offset: 0,
        ty,
        path: Vec::new(),
    }];
    while let Some(member) = pending.pop() {
        let count = match module.type_kind(member.ty) {
            TypeKind::Struct { fields, .. } => fields.len() as u64,
            TypeKind::Array { length, .. } => length,
            TypeKind::Int(_)
            | TypeKind::Float(_)
            | TypeKind::Pointer(_)
            | TypeKind::Vector {
                scalable: false, ..
            } => {
                found.push(member);
                continue;
            }
            _ => return None,
        };
        if count.saturating_add((found.len() + pending.len()) as u64) > MEMBER_LIMIT as u64 {
            return None;
        }
        for index in (0..count).rev() {
            let (ty, offset) = child(module, member.ty, index)?;
            pending.push(Member {
                offset: member.offset + offset,
                ty,
                path: [&member.path[..], &[index as u32]].concat(),
            });
        }
    }
    Some(found)
}

/// A field or element, and its offset.
fn child(module: &Module, ty: Type, index: u64) -> Option<(Type, u64)> {
    let inner = module.element_type(ty, index)?;
    match module.type_kind(ty) {
        TypeKind::Array { .. } => Some((inner, index * module.alloc_size(inner)?)),
        _ => Some((inner, module.field_offset(ty, index as usize)?)),
    }
}

/// Whether a type can pass through an integer unharmed. A vector cannot, since one poison lane
/// would poison them all.
fn is_plain_scalar(module: &Module, ty: Type) -> bool {
    is_plain_bits(module, ty) && module.scalar_type(ty) == ty
}

/// Whether a type can be turned into an integer of all its bytes, and back.
fn is_plain_bits(module: &Module, ty: Type) -> bool {
    let element = module.scalar_type(ty);
    let has_no_spare_bits = module
        .size_in_bits(element)
        .is_some_and(|bits| bits % 8 == 0)
        && element != Type::X86_FP80;
    let is_small = module
        .size_in_bits(ty)
        .is_some_and(|bits| bits <= BIT_LIMIT);
    ty == Type::PTR || (element.is_int() || element.is_float()) && has_no_spare_bits && is_small
}

impl Layout {
    /// An error is the use that prevents cutting, or nothing if there would be no gain.
    pub(super) fn new(f: &Function, alloca: Inst) -> Result<Self, Option<Inst>> {
        let size = fixed_size(f, alloca).ok_or(None)?;
        let mut layout = Self::default();
        let mut pointers = vec![(alloca, 0i64)];
        while let Some((pointer, offset)) = pointers.pop() {
            for operand in f.uses(pointer) {
                let user = operand.user();
                if let Some(added) = added_offset(f, user) {
                    layout.addresses.push(user);
                    pointers.push((user, offset.checked_add(added).ok_or(user)?));
                } else if pointer_use(f, operand) == PointerUse::Marker {
                    layout.markers.push(user);
                } else {
                    layout.slices.push(
                        slice(f, operand, offset)
                            .filter(|slice| slice.bytes.end <= size)
                            .ok_or(user)?,
                    );
                }
            }
        }
        // A copy from one part of the slot to another would have to be cut on both sides at once.
        let mut seen = Set::default();
        if let Some(repeated) = layout.slices.iter().find(|slice| !seen.insert(slice.inst)) {
            return Err(Some(repeated.inst));
        }
        layout.find_pieces(f, alloca)?;
        let is_unchanged =
            matches!(&layout.pieces[..], [Piece { bytes, ty: None }] if *bytes == (0..size));
        if is_unchanged { Err(None) } else { Ok(layout) }
    }

    /// The indices of the pieces that make up these bytes.
    pub(super) fn pieces_of(&self, bytes: &Range<u64>) -> Range<usize> {
        let before = |offset| {
            self.pieces
                .partition_point(|piece| piece.bytes.start < offset)
        };
        before(bytes.start)..before(bytes.end)
    }

    fn find_pieces(&mut self, f: &Function, alloca: Inst) -> Result<(), Option<Inst>> {
        let accesses = self.accesses(f)?;
        self.cut_at_ends_of(&accesses);
        for access in &accesses {
            self.give_types(f, access).ok_or(access.inst)?;
        }
        // A transfer moves all bits of its bytes, and a type such as `i1` has room for only some.
        let loses_bits = |piece: &Piece| piece.ty.is_some_and(|ty| !is_plain_bits(f, ty));
        for transfer in accesses.iter().filter(|access| access.ty.is_none()) {
            if self.pieces[self.pieces_of(&transfer.bytes)]
                .iter()
                .any(loses_bits)
            {
                return Err(Some(transfer.inst));
            }
        }
        for piece in self.pieces.iter_mut().filter(|piece| piece.ty.is_none()) {
            piece.ty = declared_type(f, alloca, &piece.bytes);
        }
        Ok(())
    }

    /// The slices, with one access for each member of an aggregate. An error is one that has too
    /// many.
    fn accesses(&self, f: &Function) -> Result<Vec<Access>, Inst> {
        let mut accesses = Vec::new();
        for &Slice {
            inst,
            kind,
            ref bytes,
        } in &self.slices
        {
            let (Kind::Load(ty) | Kind::Store(ty)) = kind else {
                accesses.push(Access {
                    inst,
                    bytes: bytes.clone(),
                    ty: None,
                });
                continue;
            };
            for member in members(f, ty).ok_or(inst)? {
                let start = bytes.start + member.offset;
                let size = f.store_size(member.ty).ok_or(inst)?;
                accesses.push(Access {
                    inst,
                    bytes: start..start + size,
                    ty: Some(member.ty),
                });
            }
        }
        Ok(accesses)
    }

    /// Sweeps over the slot, counting the accesses that are open. The bytes that nothing touches
    /// get no piece.
    fn cut_at_ends_of(&mut self, accesses: &[Access]) {
        let ends = accesses
            .iter()
            .flat_map(|access| [(access.bytes.start, 1), (access.bytes.end, -1)]);
        let mut ends = Vec::from_iter(ends);
        ends.sort_unstable();
        let mut open = 0;
        for &[(start, change), (end, _)] in ends.array_windows() {
            open += change;
            if open > 0 && start < end {
                self.pieces.push(Piece {
                    bytes: start..end,
                    ty: None,
                });
            }
        }
    }

    /// Gives the pieces under an access types that serve it too, if that can be done.
    fn give_types(&mut self, f: &Function, access: &Access) -> Option<()> {
        let covered = self.pieces_of(&access.bytes);
        let Some(ty) = access.ty else {
            return (covered.len() <= TRANSFER_LIMIT).then_some(());
        };
        let is_whole = covered.len() == 1;
        // Pointers that are put together from parts would no longer say what they point into.
        let can_be_joined =
            covered.len() <= MEMBER_LIMIT && is_plain_scalar(f, ty) && !ty.is_pointer();
        // Joining freezes the pieces, which would hide an unwritten one from the memory sanitizer.
        let hides_a_fault = || {
            f.opcode(access.inst) == Opcode::Load
                && f.info()
                    .attributes(Place::Function)
                    .has(AttributeKind::SanitizeMemory)
        };
        if !is_whole && (!can_be_joined || hides_a_fault()) {
            return None;
        }
        for piece in &mut self.pieces[covered] {
            let wanted = if is_whole { ty } else { piece.integer_type() };
            piece.ty = Some(common_type(f, piece.ty.unwrap_or(wanted), wanted, piece)?);
        }
        Some(())
    }
}

impl Piece {
    pub(super) fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub(super) fn integer_type(&self) -> Type {
        Type::int(8 * self.size() as u32)
    }
}

/// One type for a piece that is accessed as two. A pointer stays one, so that it keeps saying what
/// it points into.
fn common_type(module: &Module, first: Type, second: Type, piece: &Piece) -> Option<Type> {
    if first == second {
        return Some(first);
    }
    if !is_plain_scalar(module, first) || !is_plain_scalar(module, second) {
        return None;
    }
    if first.is_pointer() || second.is_pointer() {
        return Some(Type::PTR);
    }
    Some(piece.integer_type())
}

/// The scalar that the slot's type has in just these bytes. Any other small part that is no
/// aggregate, such as padding, is moved as an integer.
fn declared_type(f: &Function, alloca: Inst, bytes: &Range<u64>) -> Option<Type> {
    let Op::Alloca { mut ty, .. } = f.op(alloca) else {
        return None;
    };
    let size = bytes.end - bytes.start;
    let mut offset = bytes.start;
    let mut is_an_aggregate = false;
    loop {
        let is_just_these = offset == 0 && f.store_size(ty) == Some(size);
        let index = match f.type_kind(ty) {
            TypeKind::Array { element, .. } => offset.checked_div(f.alloc_size(element)?),
            TypeKind::Struct { .. } => field_at(f, ty, offset).map(|at| at as u64),
            _ if is_just_these && is_plain_bits(f, ty) => return Some(ty),
            _ => None,
        };
        is_an_aggregate |= is_just_these;
        let Some((inner, start)) = index.and_then(|index| child(f, ty, index)) else {
            break;
        };
        ty = inner;
        offset -= start;
    }
    (matches!(size, 1 | 2 | 4 | 8) && !is_an_aggregate).then(|| Type::int(8 * size as u32))
}

/// What a `getelementptr` or `bitcast` adds to its pointer, if that is a constant.
fn added_offset(f: &Function, inst: Inst) -> Option<i64> {
    match f.op(inst) {
        _ if !f.type_of(inst).is_pointer() => None,
        Op::GetElementPtr { source_type, .. } => gep_offset(f, source_type, f.gep_indices(inst)),
        _ => (f.opcode(inst) == Opcode::BitCast).then_some(0),
    }
}

/// The bytes that a use touches, if it does nothing else with the address.
fn slice(f: &Function, operand: Use, offset: i64) -> Option<Slice> {
    let inst = operand.user();
    let size_of = |ty| f.store_size(ty);
    let length = || f.as_unsigned(f.operand(inst, 3));
    let stored_type = |value: Value| f.type_of(value);
    let (kind, size) = match (pointer_use(f, operand), f.op(inst)) {
        (PointerUse::Read, Op::Load { ty, .. }) => (Kind::Load(ty), size_of(ty)?),
        (PointerUse::Write, Op::Store { value, .. }) => (
            Kind::Store(stored_type(value)),
            size_of(stored_type(value))?,
        ),
        (PointerUse::Read, _) => (Kind::CopyOut, length()?),
        (PointerUse::Write, _) if intrinsic_kind(f, inst) == Some(IntrinsicKind::Memset) => {
            (Kind::Fill, length()?)
        }
        (PointerUse::Write, _) => (Kind::CopyIn, length()?),
        _ => return None,
    };
    let start = u64::try_from(offset).ok()?;
    Some(Slice {
        inst,
        kind,
        bytes: start..start.checked_add(size)?,
    })
}
