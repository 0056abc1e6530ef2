//! `alloca-copy-elim`: removes a copy by making its two sides one piece of memory.
//!
//! One side must be an alloca that the copy covers and whose address does not escape, so that every access to it is
//! known. That side disappears, if one of three arguments shows that no read can tell.

use std::sync::Arc;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    AttributeKind, Function, FunctionEditor, Inst, Op, Opcode, Place, Result, Set, Value,
};

use crate::PassContext;
use crate::analysis::components::Components;
use crate::analysis::effects::{
    always_continues, intrinsic_name, is_lifetime_marker, is_plain_access, may_write,
};
use crate::analysis::pointers::{Access, Trace, base_of, fixed_size, is_plain_transfer};

crate::function_pass!(
    "alloca-copy-elim",
    "Removes needless copies between stack slots",
    alloca_copy_elim
);

/// How many uses of a slot, and how many instructions round a copy, are looked at. This keeps the pass linear.
const BUDGET: usize = 256;

/// Metadata that tells memory apart by what it was before two pieces became one.
const ALIASING: [&str; 6] = [
    "tbaa",
    "tbaa.struct",
    "alias.scope",
    "noalias",
    "invariant.group",
    "invariant.load",
];

fn alloca_copy_elim(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let mut flow = None;
    for inst in f.instructions() {
        let Some(copy) = Copy::recognize(f, inst) else {
            continue;
        };
        // Neither the edges nor the calls that return twice change here.
        let flow = flow.get_or_insert_with(|| Flow {
            tree: context.analysis(f),
            components: context.analysis(f),
        });
        let source = &copy.source;
        let destination = &copy.destination;
        let (gone, kept) = if copy.can_forward_source(f, flow) {
            (destination, source)
        } else if copy.can_build_in_place(f, flow) || copy.hands_over(f, flow) {
            (source, destination)
        } else {
            continue;
        };
        context.remark(
            f,
            inst,
            format_args!(
                "{} is now {}",
                Shown(f, gone.pointer),
                Shown(f, kept.pointer)
            ),
        );
        context.count("copies removed", 1);
        copy.remove(f, gone, kept)?;
    }
    Ok(())
}

/// Spells a value only if the remark is asked for, since that numbers the whole function.
struct Shown<'a>(&'a Function<'a>, Value);

impl std::fmt::Display for Shown<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0.display(self.1))
    }
}

struct Flow {
    tree: Arc<DominatorTree>,
    components: Arc<Components>,
}

/// One side of a copy.
struct Side {
    pointer: Value,
    /// The alignment that the copy promises.
    align: u64,
    /// What the pointer points into, as far as is known.
    base: Value,
    /// What is done with that, if it is an alloca of the entry block.
    trace: Option<Trace>,
    /// The alloca, if the copy covers it exactly.
    whole: Option<Inst>,
}

impl Side {
    fn new(f: &Function, pointer: Value, align: Option<u64>, size: u64) -> Self {
        let base = base_of(f, pointer);
        let alloca = base
            .as_inst()
            .filter(|&inst| fixed_size(f, inst).is_some() && f.block_of(inst) == f.entry());
        let trace = alloca.and_then(|alloca| Trace::new(f, alloca, BUDGET));
        let whole = alloca.filter(|&alloca| {
            trace.is_some() && pointer == alloca && fixed_size(f, alloca) == Some(size)
        });
        Self {
            pointer,
            align: align.unwrap_or(1),
            base,
            trace,
            whole,
        }
    }

    /// Every access, if there can be no others.
    fn private(&self) -> Option<&Trace> {
        self.trace
            .as_ref()
            .filter(|trace| !trace.has(Access::Escape))
    }

    /// The same, for a side that the copy covers.
    fn removable(&self) -> Option<(Inst, &Trace)> {
        self.whole.zip(self.private())
    }

    /// Whether `inst` may write this side's memory or, if `reads_count`, read it.
    fn is_touched_by(&self, f: &Function, inst: Inst, reads_count: bool) -> bool {
        if let Some(trace) = self.private() {
            return trace
                .accesses
                .iter()
                .any(|&(user, access)| user == inst && (reads_count || access != Access::Read));
        }
        let overlaps = |position| !are_apart(f, self.base, base_of(f, f.operand(inst, position)));
        match f.opcode(inst) {
            Opcode::Load if is_plain_access(f, inst) => reads_count && overlaps(0),
            Opcode::Store if is_plain_access(f, inst) => overlaps(1),
            _ if is_lifetime_marker(f, inst) => overlaps(f.call_arguments(inst).len()),
            _ if is_plain_transfer(f, inst) => {
                overlaps(1)
                    || reads_count && f.type_of(f.operand(inst, 2)).is_pointer() && overlaps(2)
            }
            opcode => {
                may_write(f, inst) || reads_count && (opcode.is_call() || opcode == Opcode::Load)
            }
        }
    }

    /// Whether this pointer can take the place of `alloca` in all its uses.
    fn can_stand_for(&self, f: &Function, flow: &Flow, alloca: Inst) -> bool {
        let is_ready = |user| {
            is_lifetime_marker(f, user) || flow.tree.is_available_before(f, self.pointer, user)
        };
        f.type_of(self.pointer) == f.type_of(alloca)
            && (self.whole.is_some() || self.align >= alignment(f, alloca))
            && (self.whole.is_some() || f.uses(alloca).all(|found| is_ready(found.user())))
    }
}

/// Whether two bases are known to be different objects. A caller cannot point into this call's frame.
fn are_apart(f: &Function, first: Value, second: Value) -> bool {
    let is_alloca = |base: Value| {
        base.as_inst()
            .is_some_and(|inst| f.opcode(inst) == Opcode::Alloca)
    };
    let is_known =
        |base: Value| is_alloca(base) || base.as_argument().is_some() || base.as_global().is_some();
    first != second
        && is_known(first)
        && is_known(second)
        && (is_alloca(first) || is_alloca(second))
}

fn alignment(f: &Function, alloca: Inst) -> u64 {
    let Op::Alloca { ty, .. } = f.op(alloca) else {
        return 1;
    };
    f.align(alloca).or(f.preferred_align_of(ty)).unwrap_or(1)
}

/// A `memcpy`, or a store of what the instruction before it loaded.
struct Copy {
    read: Inst,
    write: Inst,
    source: Side,
    destination: Side,
}

impl Copy {
    fn recognize(f: &Function, write: Inst) -> Option<Self> {
        let (read, size, source, destination) = match f.op(write) {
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
                (is_plain_access(f, read) && is_plain_access(f, write) && !f.is_scalable(ty))
                    .then_some(())?;
                let align = |access| f.align(access).or(f.align_of(ty));
                (
                    read,
                    f.store_size(ty)?,
                    (source, align(read)),
                    (pointer, align(write)),
                )
            }
            Op::Call { .. }
                if is_plain_transfer(f, write) && intrinsic_name(f, write) != "memset" =>
            {
                let align = |at| {
                    f.call_attributes(write, Place::Parameter(at))
                        .get(AttributeKind::Alignment)?
                        .as_int()
                };
                let side = |at| (f.operand(write, at + 1), align(at));
                (write, f.as_unsigned(f.operand(write, 3))?, side(1), side(0))
            }
            _ => return None,
        };
        let covers = |pointer: Value| {
            pointer
                .as_inst()
                .is_some_and(|inst| fixed_size(f, inst) == Some(size))
        };
        (covers(source.0) || covers(destination.0)).then_some(())?;
        let [source, destination] =
            [source, destination].map(|(pointer, align)| Side::new(f, pointer, align, size));
        (source.base != destination.base).then_some(Self {
            read,
            write,
            source,
            destination,
        })
    }

    /// The destination is only read, after the copy, and the source stays as it is until then.
    fn can_forward_source(&self, f: &Function, flow: &Flow) -> bool {
        let Some((alloca, trace)) = self.destination.removable() else {
            return false;
        };
        let is_later_read = |(inst, access)| {
            access == Access::Read && flow.tree.is_available_before(f, self.write, inst)
        };
        if !trace.others(self.write).all(is_later_read)
            || !self.source.can_stand_for(f, flow, alloca)
        {
            return false;
        }
        // The copy dominates the reads, so every walk back from one ends at it.
        let (mut between, mut next): (Set<Inst>, _) =
            (trace.others(self.write).map(|read| read.0).collect(), 0);
        while let Some(&inst) = between.get_index(next) {
            next += 1;
            if inst == self.write {
                continue;
            }
            if between.len() > BUDGET || self.source.is_touched_by(f, inst, false) {
                return false;
            }
            match f.previous(inst) {
                Some(previous) => between.extend([previous]),
                None => {
                    let sources = flow
                        .tree
                        .cfg()
                        .predecessors(f.block_of(inst))
                        .take(BUDGET + 1);
                    if sources.len() > BUDGET {
                        return false;
                    }
                    between.extend(sources.filter_map(|source| f.terminator(source)));
                }
            }
        }
        true
    }

    /// The source is only written, just before the copy, while nothing looks at the destination.
    fn can_build_in_place(&self, f: &Function, flow: &Flow) -> bool {
        let Some((alloca, trace)) = self.source.removable().filter(|(_, trace)| trace.is_fixed)
        else {
            return false;
        };
        let mut writes = trace.others(self.read);
        let mut left = writes.clone().count();
        if !writes.all(|(_, access)| access == Access::Write)
            || !self.destination.can_stand_for(f, flow, alloca)
        {
            return false;
        }
        let mut earlier =
            std::iter::successors(f.previous(self.read), |&inst| f.previous(inst)).take(BUDGET);
        while left > 0 {
            match earlier.next() {
                Some(inst)
                    if always_continues(f, inst)
                        && !self.destination.is_touched_by(f, inst, true) =>
                {
                    left -= usize::from(trace.accesses.contains(&(inst, Access::Write)));
                }
                _ => return false,
            }
        }
        true
    }

    /// The copy runs at most once, the source is not used after it, and the destination not before.
    fn hands_over(&self, f: &Function, flow: &Flow) -> bool {
        let (Some((alloca, before)), Some(after)) =
            (self.source.removable(), &self.destination.trace)
        else {
            return false;
        };
        let block = f.block_of(self.write);
        let rank = |inst| flow.components.rank(f.block_of(inst));
        let precedes = |first, second| rank(first) < rank(second) || f.comes_before(first, second);
        self.destination.whole.is_some()
            && self.destination.can_stand_for(f, flow, alloca)
            && !flow.components.can_repeat(block)
            && before
                .others(self.read)
                .all(|(inst, _)| precedes(inst, self.read))
            && after
                .others(self.write)
                .all(|(inst, _)| precedes(self.write, inst))
    }

    fn remove(&self, f: &mut FunctionEditor, gone: &Side, kept: &Side) -> Result<()> {
        let Some(alloca) = gone.whole else {
            return Ok(());
        };
        // The slot that stays must be alive whenever the other was, which it is without its markers.
        for &(inst, access) in [gone, kept]
            .into_iter()
            .flat_map(|side| &side.trace)
            .flat_map(|trace| &trace.accesses)
        {
            match access {
                _ if f.is_erased(inst) => {}
                Access::Marker => f.erase(inst)?,
                _ => ALIASING
                    .iter()
                    .try_for_each(|name| f.set_attachment(inst, name, None))?,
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
        f.replace_uses(alloca, kept.pointer)?;
        f.erase(alloca)
    }
}
