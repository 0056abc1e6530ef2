//! Whether two accesses can touch the same memory.
//!
//! Four kinds of reason are tried, the cheapest first: offsets from one pointer, different objects,
//! alias scopes, and types. Where none applies, the answer is "may".

use irpipe_ir::{
    AttributeKind, Block, Function, GlobalKind, Inst, IntrinsicKind, Map, MemoryLocation, Metadata,
    Op, Opcode, Place, Value,
};

use irpipe_ir::semantics::{
    base_and_offset, call_access, intrinsic_kind, is_marker, is_plain_access, is_plain_transfer,
    may_read, may_return_twice, may_write, underlying_object,
};

use super::address::{Address, Distance};
use super::pointers::escapes;
use super::tbaa;

/// How two ranges of memory lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Alias {
    /// They have no byte in common.
    No,
    /// Nothing is known, or they overlap in part.
    May,
    /// They start at the same address, and have the same size.
    Must,
}

/// The bytes that something reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct MemoryRange {
    /// The pointer, as a base and a constant offset.
    base: Value,
    offset: i64,
    object: Value,
    size: Option<u64>,
    type_tag: Option<Metadata>,
    scopes: Option<Metadata>,
    excluded_scopes: Option<Metadata>,
}

impl MemoryRange {
    /// `size` bytes from `pointer` on. With no size, any part of the object that it points into.
    pub fn new(f: &Function, pointer: impl Into<Value>, size: Option<u64>) -> Self {
        let (base, offset) = base_and_offset(f, pointer);
        let object = underlying_object(f, base);
        Self {
            base,
            offset,
            object,
            size,
            type_tag: None,
            scopes: None,
            excluded_scopes: None,
        }
    }

    /// What a load, a store or an atomic operation accesses, with what its metadata says.
    pub fn of(f: &Function, inst: Inst) -> Option<Self> {
        let (pointer, ty) = match f.op(inst) {
            Op::Load { pointer, ty, .. } => (pointer, ty),
            Op::Store { pointer, value, .. }
            | Op::AtomicRmw { pointer, value, .. }
            | Op::CmpXchg {
                pointer,
                new: value,
                ..
            } => (pointer, f.type_of(value)),
            _ => return None,
        };
        Some(Self::new(f, pointer, f.store_size(ty)).tagged_like(f, inst))
    }

    /// Whether an instruction makes the object that the range lies in.
    pub(super) fn is_made_by(&self, inst: Inst) -> bool {
        self.object == inst
    }

    /// A range that holds this one, and means the same on every path to a block, though that may go
    /// round a loop.
    pub(super) fn in_any_iteration(&self, f: &Function, block: Block) -> Option<Self> {
        let is_settled = |value: Value| {
            let home = value.as_inst().map(|inst| f.block_of(inst));
            home.is_none_or(|home| home != block && f.dominator_tree().dominates(home, block))
        };
        // Scopes may be declared anew in each iteration.
        let unscoped = Self {
            scopes: None,
            excluded_scopes: None,
            ..*self
        };
        if is_settled(self.base) {
            return Some(unscoped);
        }
        is_settled(self.object).then_some(Self {
            base: self.object,
            offset: 0,
            size: None,
            ..unscoped
        })
    }

    fn tagged_like(mut self, f: &Function, inst: Inst) -> Self {
        // The type sanitizer is there to find the accesses that break these rules.
        let attributes = f.info().attributes(Place::Function);
        let trusts_types = !attributes.has(AttributeKind::SanitizeType);
        for (name, node) in f.attachments(inst) {
            match &**name {
                b"tbaa" if trusts_types => self.type_tag = Some(node),
                b"alias.scope" => self.scopes = Some(node),
                b"noalias" => self.excluded_scopes = Some(node),
                _ => {}
            }
        }
        self
    }
}

/// Answers alias queries about one function.
///
/// It remembers whose address escapes, so make a new one after giving a pointer new uses. Both
/// ranges of a query are taken at one moment: a value that is computed in a loop stands for what it
/// is in one and the same iteration.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::{Alias, AliasAnalysis, MemoryRange};
///
/// let module: Module = "
///     define i32 @f(ptr %given) {
///       %own = alloca i32
///       store i32 1, ptr %own
///       %read = load i32, ptr %given
///       ret i32 %read
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let [_, store, load, _] = f.instructions().collect::<Vec<_>>()[..] else { unreachable!() };
/// let [written, read] = [store, load].map(|inst| MemoryRange::of(&f, inst).unwrap());
/// let mut aliases = AliasAnalysis::default();
/// assert_eq!(aliases.alias(&f, &written, &read), Alias::No);
/// assert!(!aliases.may_modify(&f, store, &read));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Debug, Default)]
pub struct AliasAnalysis {
    escapes: Map<Value, bool>,
}

/// What is known of an underlying object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    /// An alloca, a fresh allocation, or a `noalias` or `byval` argument: only this function's
    /// pointers reach it, until its address escapes.
    Local,
    /// A global variable or function.
    Global,
    /// Any other argument. It was computed before any local object came to be.
    Argument,
    /// A pointer that was loaded or returned, and so can reach only what has escaped.
    Foreign,
    Unknown,
}

fn classify(f: &Function, object: Value) -> Object {
    if let Some(global) = object.as_global() {
        let is_its_own = matches!(
            f.global(global).kind(),
            GlobalKind::Variable | GlobalKind::Function
        );
        return if is_its_own {
            Object::Global
        } else {
            Object::Unknown
        };
    }
    if let Some(position) = object.as_argument() {
        let attributes = f.info().attributes(Place::Parameter(position));
        let is_local =
            attributes.has(AttributeKind::NoAlias) || attributes.has(AttributeKind::ByVal);
        return if is_local {
            Object::Local
        } else {
            Object::Argument
        };
    }
    let Some(inst) = object.as_inst() else {
        return Object::Unknown;
    };
    match f.opcode(inst) {
        Opcode::Alloca => Object::Local,
        Opcode::Call | Opcode::Invoke
            if f.call_has(inst, Place::Result, AttributeKind::NoAlias) =>
        {
            Object::Local
        }
        Opcode::Load | Opcode::Call | Opcode::Invoke => Object::Foreign,
        _ => Object::Unknown,
    }
}

/// Whether an instruction is asked about as a writer or as a reader.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Writing,
    Reading,
}

impl AliasAnalysis {
    /// How two ranges lie.
    pub fn alias(&mut self, f: &Function, first: &MemoryRange, second: &MemoryRange) -> Alias {
        if first.base == second.base
            && let (Some(first_size), Some(second_size)) = (first.size, second.size)
        {
            let distance = i128::from(second.offset) - i128::from(first.offset);
            return match distance {
                0 if first_size == second_size => Alias::Must,
                _ if distance >= first_size.into() || -distance >= second_size.into() => Alias::No,
                _ => Alias::May,
            };
        }
        if let Some(answer) = by_indices(f, first, second) {
            return answer;
        }
        let have_other_types = || {
            first
                .type_tag
                .zip(second.type_tag)
                .is_some_and(|tags| tbaa::are_apart(f, tags.0, tags.1))
        };
        let are_apart = self.are_other_objects(f, first.object, second.object)
            || excludes(f, first.excluded_scopes, second.scopes)
            || excludes(f, second.excluded_scopes, first.scopes)
            || have_other_types();
        if are_apart { Alias::No } else { Alias::May }
    }

    /// Whether an instruction may change the range, or must stay in order with what does.
    pub fn may_modify(&mut self, f: &Function, inst: Inst, range: &MemoryRange) -> bool {
        let is_constant = range
            .object
            .as_global()
            .is_some_and(|global| f.global(global).is_constant());
        may_write(f, inst) && !is_constant && self.may_touch(f, inst, range, Direction::Writing)
    }

    /// Whether an instruction may read the range, or must stay in order with what does.
    pub fn may_reference(&mut self, f: &Function, inst: Inst, range: &MemoryRange) -> bool {
        may_read(f, inst) && self.may_touch(f, inst, range, Direction::Reading)
    }

    fn may_touch(
        &mut self,
        f: &Function,
        inst: Inst,
        range: &MemoryRange,
        direction: Direction,
    ) -> bool {
        if f.opcode(inst).is_call() {
            return self.call_may_touch(f, inst, range, direction);
        }
        match MemoryRange::of(f, inst) {
            Some(accessed) if is_plain_access(f, inst) => {
                self.alias(f, &accessed, range) != Alias::No
            }
            // Through an atomic operation, what other threads do to any shared memory comes into
            // view.
            Some(accessed) => {
                !self.is_private(f, range.object) || self.alias(f, &accessed, range) != Alias::No
            }
            None => true,
        }
    }

    fn call_may_touch(
        &mut self,
        f: &Function,
        call: Inst,
        range: &MemoryRange,
        direction: Direction,
    ) -> bool {
        use IntrinsicKind::*;
        if is_marker(f, call) {
            return false;
        }
        // Before the second return, the function's own code may have touched anything.
        if may_return_twice(f, call) {
            return true;
        }
        let mut overlaps = |pointer: Value, size| {
            self.alias(
                f,
                &MemoryRange::new(f, pointer, size).tagged_like(f, call),
                range,
            ) != Alias::No
        };
        let is_intrinsic = |callee| f.global(callee).name().starts_with(b"llvm.");
        match intrinsic_kind(f, call) {
            Some(LifetimeStart | LifetimeEnd) => {
                return f
                    .call_arguments(call)
                    .next_back()
                    .is_none_or(|slot| overlaps(slot, None));
            }
            Some(kind) if is_plain_transfer(f, call) => {
                let size = f.as_unsigned(f.operand(call, 3));
                return match direction {
                    Direction::Writing => overlaps(f.operand(call, 1), size),
                    Direction::Reading => kind != Memset && overlaps(f.operand(call, 2), size),
                };
            }
            // `llvm.stackrestore` and others act on allocas that they are not given.
            Some(_) => return true,
            None if f.called_global(call).is_some_and(is_intrinsic) => return true,
            None => {}
        }
        let does_at = |location| {
            let access = call_access(f, call, location);
            match direction {
                Direction::Writing => access.writes(),
                Direction::Reading => access.reads(),
            }
        };
        // A `byval` argument is read by the call itself, whatever the callee does.
        let touches_arguments =
            direction == Direction::Reading || does_at(MemoryLocation::Argument);
        let may_be_pointer = |&argument: &Value| f.scalar_type(f.type_of(argument)).is_pointer();
        if touches_arguments
            && f.call_arguments(call)
                .filter(may_be_pointer)
                .any(|argument| overlaps(argument, None))
        {
            return true;
        }
        let touches_others = does_at(MemoryLocation::Other) || does_at(MemoryLocation::Errno);
        // The call that allocates an object gives it its first contents.
        range.object == call || touches_others && !self.is_private(f, range.object)
    }

    /// Whether only the pointers that this function computes from an object can reach it.
    fn is_private(&mut self, f: &Function, object: Value) -> bool {
        classify(f, object) == Object::Local
            && !*self
                .escapes
                .entry(object)
                .or_insert_with(|| escapes(f, object))
    }

    fn are_other_objects(&mut self, f: &Function, first: Value, second: Value) -> bool {
        use Object::*;
        first != second
            && match (classify(f, first), classify(f, second)) {
                (Local | Global, Local | Global) | (Local, Argument) | (Argument, Local) => true,
                (Local, Foreign) => self.is_private(f, first),
                (Foreign, Local) => self.is_private(f, second),
                _ => false,
            }
    }
}

/// Tells `p[i]` from `p[i + 1]`, and one field of any element from another.
fn by_indices(f: &Function, first: &MemoryRange, second: &MemoryRange) -> Option<Alias> {
    if first.object != second.object {
        return None;
    }
    let [first_size, second_size] = [first.size?, second.size?].map(u128::from);
    let [first, second] = [first, second].map(|range| {
        let mut address = Address::of(f, range.base);
        address.offset = address.offset.wrapping_add(range.offset);
        address
    });
    let Distance {
        remainder,
        period,
        is_constant,
    } = first.distance_to(f, &second)?;
    if remainder >= first_size && period - remainder >= second_size {
        return Some(Alias::No);
    }
    (is_constant && remainder == 0 && first_size == second_size).then_some(Alias::Must)
}

/// Whether `!noalias` on one access rules out another with this `!alias.scope`: in some domain, it
/// must list every scope that the other is in.
fn excludes(f: &Function, excluded: Option<Metadata>, scopes: Option<Metadata>) -> bool {
    let members = |list: Option<Metadata>| {
        list.and_then(|list| f.as_node(list))
            .into_iter()
            .flat_map(|list| list.references())
    };
    let domain = |scope: Metadata| {
        f.as_node(scope)?
            .element(1)
            .filter(|&domain| f.as_node(domain).is_some_and(|it| it.is_distinct()))
    };
    let is_excluded = |scope: Metadata| members(excluded).any(|other| other == scope);
    members(scopes).filter_map(domain).any(|wanted| {
        members(scopes)
            .filter(|&scope| domain(scope) == Some(wanted))
            .all(is_excluded)
    })
}
