//! `alloca-copy-elim`: removes a copy by making its two sides one piece of memory.
//!
//! ```text
//! %copy = alloca [16 x i8]
//! memcpy(%copy, %original, 16)
//! %x = load i64, ptr %copy           %x = load i64, ptr %original
//! ```
//!
//! One side must be an alloca that the copy covers and whose address does not escape, so that every
//! access to it is known. That side disappears, if one of three arguments shows that no read can
//! tell.
//!
//! Each argument walks the CFG, and takes memory to be nothing but bytes. So the pass acts only
//! where it knows that to be so: on slots, uses and attachments of the kinds that it lists, in a
//! function whose CFG shows all its control flow.

use std::sync::Arc;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    AttributeKind, Function, FunctionEditor, Inst, IntrinsicKind, Op, Opcode, Place, Result, Set,
    Value,
};

use crate::PassContext;
use crate::utilities::{
    Cycles, PointerUse, PointerUses, always_continues, fixed_size, has_hidden_control_flow,
    has_only_known_attachments, intrinsic_kind, is_about_aliasing, is_lifetime_marker,
    is_plain_access, is_plain_transfer, may_write, underlying_object,
};

crate::function_pass!(
    "alloca-copy-elim",
    "Removes needless copies between stack slots",
    alloca_copy_elim
);

/// How many uses of a slot, and how many instructions round a copy, are looked at. This keeps the
/// pass linear.
const BUDGET: usize = 256;

fn alloca_copy_elim(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    if has_hidden_control_flow(f) {
        return Ok(());
    }
    let mut flow = None;
    for inst in f.instructions() {
        let Some(copy) = MemoryCopy::recognize(f, inst) else {
            continue;
        };
        // No edge changes here, so the first answer serves throughout.
        let flow = flow.get_or_insert_with(|| Flow {
            tree: context.analysis(f),
            cycles: context.analysis(f),
        });
        let (gone, kept) = if copy.can_forward_source(f, flow) {
            (&copy.destination, &copy.source)
        } else if copy.can_build_in_place(f, flow) || copy.hands_over(f, flow) {
            (&copy.source, &copy.destination)
        } else {
            continue;
        };
        let remark = std::fmt::from_fn(|out| {
            write!(
                out,
                "{} is now {}",
                f.display(gone.pointer),
                f.display(kept.pointer)
            )
        });
        context.remark(f, inst, remark);
        context.count("copies removed", 1);
        copy.remove(f, gone, kept)?;
    }
    Ok(())
}

struct Flow {
    tree: Arc<DominatorTree>,
    cycles: Arc<Cycles>,
}

/// One side of a copy.
struct Side {
    pointer: Value,
    /// The alignment that the copy promises.
    align: u64,
    /// What the pointer points into, as far as is known.
    object: Value,
    /// What is done with that, if it is an alloca.
    uses: Option<PointerUses>,
    /// The alloca, if the copy covers it exactly.
    whole: Option<Inst>,
}

impl Side {
    /// There is no side where the memory may be more than plain bytes.
    fn new(f: &Function, pointer: Value, align: Option<u64>, size: u64) -> Option<Self> {
        let object = underlying_object(f, pointer);
        let mut side = Self {
            pointer,
            align: align.unwrap_or(1),
            object,
            uses: None,
            whole: None,
        };
        if let Some(position) = object.as_argument() {
            return is_plain_parameter(f, position).then_some(side);
        }
        let Some(alloca) = object
            .as_inst()
            .filter(|&inst| f.opcode(inst) == Opcode::Alloca)
        else {
            return Some(side);
        };
        let slot_size = fixed_size(f, alloca)?;
        if f.block_of(alloca) != f.entry() || !has_only_known_attachments(f, alloca) {
            return None;
        }
        side.uses = Some(
            PointerUses::new(f, alloca, BUDGET).filter(|uses| !uses.has(PointerUse::Unknown))?,
        );
        side.whole = (pointer == alloca && slot_size == size).then_some(alloca);
        Some(side)
    }

    /// Every access, if there can be no others.
    fn private(&self) -> Option<&PointerUses> {
        self.uses.as_ref().filter(|uses| !uses.escapes())
    }

    /// The same, for a side that the copy covers.
    fn removable(&self) -> Option<(Inst, &PointerUses)> {
        self.whole.zip(self.private())
    }

    fn is_written_by(&self, f: &Function, inst: Inst) -> bool {
        if let Some(uses) = self.private() {
            return uses
                .iter()
                .any(|(user, kind)| user == inst && kind != PointerUse::Read);
        }
        match f.opcode(inst) {
            Opcode::Store if is_plain_access(f, inst) => self.may_overlap(f, inst, 1),
            _ if is_plain_transfer(f, inst) => self.may_overlap(f, inst, 1),
            _ if is_lifetime_marker(f, inst) => {
                self.may_overlap(f, inst, f.call_arguments(inst).len())
            }
            _ => may_write(f, inst),
        }
    }

    fn is_read_by(&self, f: &Function, inst: Inst) -> bool {
        if let Some(uses) = self.private() {
            return uses.iter().any(|(user, _)| user == inst);
        }
        match f.opcode(inst) {
            Opcode::Load => self.may_overlap(f, inst, 0),
            _ if is_plain_transfer(f, inst) => {
                f.type_of(f.operand(inst, 2)).is_pointer() && self.may_overlap(f, inst, 2)
            }
            opcode => opcode.is_call() && !is_lifetime_marker(f, inst),
        }
    }

    /// Whether the pointer that is this operand of `inst` may point into this side.
    fn may_overlap(&self, f: &Function, inst: Inst, position: usize) -> bool {
        let other = underlying_object(f, f.operand(inst, position));
        let is_alloca = |object: Value| {
            object
                .as_inst()
                .is_some_and(|inst| f.opcode(inst) == Opcode::Alloca)
        };
        let is_known = |object: Value| {
            is_alloca(object) || object.as_argument().is_some() || object.as_global().is_some()
        };
        // A caller cannot point into this call's frame.
        let are_apart = is_known(self.object)
            && is_known(other)
            && (is_alloca(self.object) || is_alloca(other));
        self.object == other || !are_apart
    }

    /// Whether this pointer can take the place of `alloca` in all its uses.
    fn can_stand_for(&self, f: &Function, flow: &Flow, alloca: Inst) -> bool {
        let is_ready = |user| {
            is_lifetime_marker(f, user) || flow.tree.is_available_before(f, self.pointer, user)
        };
        // A whole alloca can be realigned and moved up. Any other pointer must do as it is.
        let fits = || {
            self.align >= alignment(f, alloca) && f.uses(alloca).all(|found| is_ready(found.user()))
        };
        f.type_of(self.pointer) == f.type_of(alloca) && (self.whole.is_some() || fits())
    }
}

/// Whether a pointer parameter has only attributes that say nothing of how it may be used.
fn is_plain_parameter(f: &Function, position: usize) -> bool {
    use AttributeKind::*;
    f.info()
        .attributes(Place::Parameter(position))
        .iter()
        .all(|attribute| {
            matches!(
                attribute.kind(),
                Some(
                    NoUndef
                        | NonNull
                        | Alignment
                        | Dereferenceable
                        | DereferenceableOrNull
                        | NoAlias
                        | NoCapture
                        | Captures
                ) | Some(
                    ReadOnly | WriteOnly | Writable | NoFree | Returned | InReg | StructRet | ByVal
                ) | Some(DeadOnUnwind | DeadOnReturn | Initializes)
            )
        })
}

fn alignment(f: &Function, alloca: Inst) -> u64 {
    let Op::Alloca { ty, .. } = f.op(alloca) else {
        return 1;
    };
    f.align(alloca).or(f.preferred_align_of(ty)).unwrap_or(1)
}

/// The uses apart from lifetime markers and `except`.
fn accesses(uses: &PointerUses, except: Inst) -> impl Iterator<Item = (Inst, PointerUse)> + Clone {
    uses.iter()
        .filter(move |&(inst, kind)| inst != except && kind != PointerUse::Marker)
}

/// A `memcpy`, or a store of what the instruction before it loaded.
struct MemoryCopy {
    read: Inst,
    write: Inst,
    source: Side,
    destination: Side,
}

impl MemoryCopy {
    fn recognize(f: &Function, write: Inst) -> Option<Self> {
        match f.op(write) {
            Op::Store { value, pointer, .. } => {
                let read = f
                    .previous(write)
                    .filter(|&read| value == read && f.uses(read).nth(1).is_none())?;
                let Op::Load {
                    ty,
                    pointer: source,
                    ..
                } = f.op(read)
                else {
                    return None;
                };
                if !is_plain_access(f, read) || !is_plain_access(f, write) || f.is_scalable(ty) {
                    return None;
                }
                let aligns = [read, write].map(|access| f.align(access).or(f.align_of(ty)));
                Self::new(
                    f,
                    [read, write],
                    [source, pointer],
                    aligns,
                    f.store_size(ty)?,
                )
            }
            Op::Call { .. }
                if is_plain_transfer(f, write)
                    && intrinsic_kind(f, write) != Some(IntrinsicKind::Memset) =>
            {
                const SOURCE_AND_DESTINATION: [usize; 2] = [1, 0];
                let align = |at| {
                    f.call_attributes(write, Place::Parameter(at))
                        .get(AttributeKind::Alignment)?
                        .as_int()
                };
                let pointers = SOURCE_AND_DESTINATION.map(|at| f.operand(write, 1 + at));
                let size = f.as_unsigned(f.operand(write, 3))?;
                Self::new(
                    f,
                    [write; 2],
                    pointers,
                    SOURCE_AND_DESTINATION.map(align),
                    size,
                )
            }
            _ => None,
        }
    }

    /// Each pair has the source first.
    fn new(
        f: &Function,
        [read, write]: [Inst; 2],
        pointers: [Value; 2],
        aligns: [Option<u64>; 2],
        size: u64,
    ) -> Option<Self> {
        let is_covered = |pointer: &Value| {
            pointer
                .as_inst()
                .is_some_and(|inst| fixed_size(f, inst) == Some(size))
        };
        if !pointers.iter().any(is_covered)
            || !has_only_known_attachments(f, read)
            || !has_only_known_attachments(f, write)
        {
            return None;
        }
        let source = Side::new(f, pointers[0], aligns[0], size)?;
        let destination = Side::new(f, pointers[1], aligns[1], size)?;
        (source.object != destination.object).then_some(Self {
            read,
            write,
            source,
            destination,
        })
    }

    /// The destination is only read, after the copy, and the source stays as it is until then.
    fn can_forward_source(&self, f: &Function, flow: &Flow) -> bool {
        let Some((alloca, uses)) = self.destination.removable() else {
            return false;
        };
        let reads = accesses(uses, self.write);
        let is_later_read = |(inst, kind)| {
            kind == PointerUse::Read && flow.tree.is_available_before(f, self.write, inst)
        };
        if !reads.clone().all(is_later_read) || !self.source.can_stand_for(f, flow, alloca) {
            return false;
        }
        // The copy dominates the reads, so every walk back from one ends at it.
        let mut between: Set<Inst> = reads.map(|(read, _)| read).collect();
        let mut next = 0;
        while let Some(&inst) = between.get_index(next) {
            next += 1;
            if inst == self.write {
                continue;
            }
            let sources = flow.tree.cfg().predecessors(f.block_of(inst));
            if between.len() > BUDGET
                || sources.len() > BUDGET
                || self.source.is_written_by(f, inst)
            {
                return false;
            }
            match f.previous(inst) {
                Some(previous) => _ = between.insert(previous),
                None => between.extend(sources.filter_map(|source| f.terminator(source))),
            }
        }
        true
    }

    /// The source is only written, just before the copy, while nothing looks at the destination.
    fn can_build_in_place(&self, f: &Function, flow: &Flow) -> bool {
        let Some((alloca, uses)) = self.source.removable().filter(|(_, uses)| uses.is_fixed())
        else {
            return false;
        };
        let writes = accesses(uses, self.read);
        if !writes.clone().all(|(_, kind)| kind == PointerUse::Write)
            || !self.destination.can_stand_for(f, flow, alloca)
        {
            return false;
        }
        let mut unseen: Set<Inst> = writes.map(|(write, _)| write).collect();
        let mut earlier =
            std::iter::successors(f.previous(self.read), |&inst| f.previous(inst)).take(BUDGET);
        while !unseen.is_empty() {
            let Some(inst) = earlier.next() else {
                return false;
            };
            if !always_continues(f, inst)
                || self.destination.is_written_by(f, inst)
                || self.destination.is_read_by(f, inst)
            {
                return false;
            }
            unseen.swap_remove(&inst);
        }
        true
    }

    /// The copy runs at most once, the source is not used after it, and the destination not before.
    fn hands_over(&self, f: &Function, flow: &Flow) -> bool {
        let (Some((alloca, earlier)), Some(later)) =
            (self.source.removable(), &self.destination.uses)
        else {
            return false;
        };
        let precedes = |first, second| {
            flow.cycles
                .never_follows(f.block_of(first), f.block_of(second))
                || f.comes_before(first, second)
        };
        self.destination.whole.is_some()
            && self.destination.can_stand_for(f, flow, alloca)
            && !flow.cycles.can_repeat(f.block_of(self.write))
            && accesses(earlier, self.read).all(|(inst, _)| precedes(inst, self.read))
            && accesses(later, self.write).all(|(inst, _)| precedes(self.write, inst))
    }

    fn remove(&self, f: &mut FunctionEditor, gone: &Side, kept: &Side) -> Result<()> {
        let Some(alloca) = gone.whole else {
            return Ok(());
        };
        for (inst, kind) in [gone, kept]
            .into_iter()
            .flat_map(|side| &side.uses)
            .flat_map(PointerUses::iter)
        {
            match kind {
                _ if f.is_erased(inst) => {}
                // The slot that stays must be alive whenever the other was, which it is without its
                // markers.
                PointerUse::Marker => f.erase(inst)?,
                _ => {
                    let names = f.attachments(inst).map(|(name, _)| name.to_vec());
                    for name in Vec::from_iter(names.filter(|name| is_about_aliasing(name))) {
                        f.set_attachment(inst, name, None)?;
                    }
                }
            }
        }
        f.erase_all(&[self.write, self.read])?;
        if let Some(heir) = kept.whole {
            if alignment(f, heir) < alignment(f, alloca) {
                f.set_align(heir, Some(alignment(f, alloca)))?;
            }
            if f.comes_before(alloca, heir) {
                f.before(alloca).move_here(heir)?;
            }
        }
        // A variable that was only a snapshot of other memory would seem to change along with that.
        let is_filled_otherwise = |(inst, kind)| kind == PointerUse::Write && inst != self.write;
        let is_snapshot = !gone
            .uses
            .iter()
            .flat_map(PointerUses::iter)
            .any(is_filled_otherwise);
        let is_fixed = kept
            .pointer
            .as_global()
            .is_some_and(|it| f.global(it).is_constant());
        if is_snapshot && !is_fixed && kept.whole.is_none() {
            for record in Set::from_iter(f.debug_uses(alloca)) {
                f.erase_record(record)?;
            }
        }
        f.replace_uses(alloca, kept.pointer)?;
        f.erase(alloca)
    }
}
