//! `early-cse`: does not compute, load or store the same thing twice.
//!
//! It walks the dominator tree with tables of what is available, and forgets a block's entries when
//! it leaves that block's subtree. Memory needs no alias analysis: each instruction that may write
//! starts a new *generation*, and so does each join, and a load is reused only within the
//! generation that it was made in.

use std::hash::Hash;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    Block, Function, FunctionEditor, Inst, IntrinsicKind, Map, Op, Opcode, Predicate, Result, Type,
    Value,
};

use crate::PassContext;
use crate::utilities::{
    always_continues, can_merge, gep_offset, has_only_known_attachments, intrinsic_kind,
    is_commutative, is_coroutine, is_marker, is_plain_access, is_repeatable, is_trivially_dead,
    may_read, may_write, merge_into, salvage_debug_info, simplify_instruction,
};

crate::function_pass!(
    "early-cse",
    "Removes repeated computations, loads and stores",
    early_cse
);

fn early_cse(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let tree = context.analysis::<DominatorTree>(f);
    let mut walk = Walk {
        merges_calls: !is_coroutine(f),
        ..Walk::default()
    };
    let mut open = Vec::<Scope>::new();
    for block in tree.preorder() {
        while let Some(left) = open.pop_if(|scope| scope.depth >= tree.depth(block)) {
            walk.expressions.rewind(left.expressions);
            walk.memory.rewind(left.memory);
            walk.conditions.rewind(left.conditions);
        }
        let mut scope = Scope {
            depth: tree.depth(block),
            expressions: walk.expressions.mark(),
            memory: walk.memory.mark(),
            conditions: walk.conditions.mark(),
            generation: 0,
        };
        walk.enter(f, &tree, block, open.last());
        for inst in f.instructions_in(block) {
            walk.visit(f, context, inst)?;
        }
        scope.generation = walk.generation;
        open.push(scope);
    }
    Ok(())
}

/// A block whose subtree the walk is in.
struct Scope {
    depth: usize,
    /// How far the three tables had come before the block.
    expressions: usize,
    memory: usize,
    conditions: usize,
    /// The generation at the end of the block.
    generation: usize,
}

/// A map that can go back to an earlier state.
struct ScopedMap<K, V> {
    entries: Map<K, V>,
    /// For each insertion: the entry that it overwrote and its place, unless it added one.
    undo: Vec<Option<(usize, V)>>,
}

impl<K, V> Default for ScopedMap<K, V> {
    fn default() -> Self {
        Self {
            entries: Map::default(),
            undo: Vec::new(),
        }
    }
}

impl<K: Hash + Eq, V> ScopedMap<K, V> {
    fn insert(&mut self, key: K, value: V) {
        let (place, old) = self.entries.insert_full(key, value);
        self.undo.push(old.map(|old| (place, old)));
    }

    fn mark(&self) -> usize {
        self.undo.len()
    }

    fn rewind(&mut self, mark: usize) {
        for overwritten in self.undo.drain(mark..).rev() {
            match overwritten {
                Some((place, old)) => self.entries[place] = old,
                None => _ = self.entries.pop(),
            }
        }
    }
}

/// What an instruction computes. Flags and metadata are left out, since the one that stays can do
/// without them.
#[derive(PartialEq, Eq, Hash)]
struct Expression {
    opcode: Opcode,
    ty: Type,
    detail: Detail,
    operands: smallvec::SmallVec<[Value; 3]>,
}

#[derive(PartialEq, Eq, Hash)]
enum Detail {
    None,
    Predicate(Predicate),
    Type(Type),
    /// A `getelementptr` with constant indices is known by the bytes that it adds, however it
    /// spells them.
    Offset(i64),
    Indices(Vec<u32>),
    /// A call that reads memory is the same only within one generation.
    Call {
        function_type: Type,
        generation: Option<usize>,
    },
}

/// What a load from some pointer would give.
#[derive(Clone, Copy)]
struct Contents {
    /// The load that read it, or the store that wrote it.
    access: Inst,
    generation: usize,
}

#[derive(Default)]
struct Walk {
    /// Each computation with the instruction that makes it.
    expressions: ScopedMap<Expression, Inst>,
    /// By the pointer.
    memory: ScopedMap<Value, Contents>,
    /// The conditions that are known here, since the way in branched on them.
    conditions: ScopedMap<Value, bool>,
    generation: usize,
    generations: usize,
    /// The block's latest store, while nothing can have seen what it wrote.
    unseen_store: Option<Inst>,
    /// A coroutine may go on in another thread, where even a call that touches no memory can give
    /// another result.
    merges_calls: bool,
}

impl Walk {
    fn enter(&mut self, f: &Function, tree: &DominatorTree, block: Block, parent: Option<&Scope>) {
        self.unseen_store = None;
        let mut sources = tree.cfg().predecessors(block);
        let (1, Some(source), Some(parent)) = (sources.len(), sources.next(), parent) else {
            return self.start_generation();
        };
        self.generation = parent.generation;
        if let Some(Op::CondBr {
            condition, if_true, ..
        }) = f.terminator(source).map(|branch| f.op(branch))
            && condition.as_inst().is_some()
        {
            self.conditions.insert(condition, block == if_true);
        }
    }

    fn start_generation(&mut self) {
        self.generations += 1;
        self.generation = self.generations;
    }

    fn visit(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        inst: Inst,
    ) -> Result<()> {
        self.use_known_conditions(f, inst)?;
        if f.is_used(inst)
            && let Some(simpler) = simplify_instruction(f, inst)
        {
            context.count("instructions simplified", 1);
            f.replace_uses(inst, simpler)?;
        }
        // Its operands stay even if they are dead too, since the tables may hold them.
        if is_trivially_dead(f, inst) {
            context.count("dead instructions erased", 1);
            salvage_debug_info(f, inst)?;
            return f.erase(inst);
        }

        match f.opcode(inst) {
            Opcode::Load if is_ordinary_access(f, inst) => self.visit_load(f, context, inst),
            Opcode::Store if is_ordinary_access(f, inst) => self.visit_store(f, context, inst),
            _ => self.visit_other(f, context, inst),
        }
    }

    fn use_known_conditions(&self, f: &mut FunctionEditor, inst: Inst) -> Result<()> {
        // A phi reads its operands in other blocks.
        if f.opcode(inst) == Opcode::Phi || self.conditions.entries.is_empty() {
            return Ok(());
        }
        let count = f.operands(inst).len();
        for position in 0..count {
            let operand = f.operand(inst, position);
            if f.type_of(operand) == Type::I1
                && let Some(&truth) = self.conditions.entries.get(&operand)
            {
                let truth = f.bool(truth);
                f.set_operand(inst, position, truth)?;
            }
        }
        Ok(())
    }

    /// The last access through a pointer, and the value that it read or wrote, if memory has not
    /// changed since.
    fn current_contents(&self, f: &Function, pointer: Value) -> Option<(Inst, Value)> {
        let &Contents { access, generation } = self.memory.entries.get(&pointer)?;
        let value = match f.op(access) {
            Op::Store { value, .. } => value,
            Op::Load { .. } => access.into(),
            _ => return None,
        };
        (generation == self.generation).then_some((access, value))
    }

    fn visit_load(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        load: Inst,
    ) -> Result<()> {
        let Op::Load { pointer, .. } = f.op(load) else {
            return Ok(());
        };
        let Some((access, value)) = self
            .current_contents(f, pointer)
            .filter(|&(_, value)| f.type_of(value) == f.type_of(load))
        else {
            self.memory.insert(
                pointer,
                Contents {
                    access: load,
                    generation: self.generation,
                },
            );
            self.unseen_store = None;
            return Ok(());
        };
        context.remark(f, load, "this loads what is already known");
        context.count("loads removed", 1);
        if value == access {
            merge_into(f, load, access)
        } else {
            f.replace_all(&[(load, value)])
        }
    }

    fn visit_store(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        store: Inst,
    ) -> Result<()> {
        let Op::Store { value, pointer, .. } = f.op(store) else {
            return Ok(());
        };
        let overwrites = |&earlier: &Inst| match f.op(earlier) {
            Op::Store {
                value: old,
                pointer: at,
                ..
            } => at == pointer && f.type_of(old) == f.type_of(value),
            _ => false,
        };
        let is_there_already = self
            .current_contents(f, pointer)
            .is_some_and(|(_, contents)| contents == value);
        if let Some(needless) = is_there_already
            .then_some(store)
            .or(self.unseen_store.filter(overwrites))
        {
            context.remark(f, needless, "nothing can tell that this store was made");
            context.count("stores removed", 1);
            f.erase(needless)?;
        }
        if !is_there_already {
            self.start_generation();
            self.memory.insert(
                pointer,
                Contents {
                    access: store,
                    generation: self.generation,
                },
            );
            self.unseen_store = Some(store);
        }
        Ok(())
    }

    fn visit_other(
        &mut self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        inst: Inst,
    ) -> Result<()> {
        if is_marker(f, inst) {
            // A constant stands for itself in too many places, such as the cases of a switch.
            if intrinsic_kind(f, inst) == Some(IntrinsicKind::Assume)
                && let Some(condition) = f.call_arguments(inst).find(|it| !it.is_constant())
            {
                self.conditions.insert(condition, true);
            }
            return Ok(());
        }
        if let Some(expression) = self.expression(f, inst) {
            if let Some(&earlier) = self.expressions.entries.get(&expression)
                && can_merge(f, inst, earlier)
            {
                context.remark(
                    f,
                    inst,
                    std::fmt::from_fn(|out| write!(out, "this repeats {}", f.display(earlier))),
                );
                context.count("computations removed", 1);
                return merge_into(f, inst, earlier);
            }
            self.expressions.insert(expression, inst);
        }
        if may_write(f, inst) {
            self.start_generation();
        }
        if may_write(f, inst) || may_read(f, inst) || !always_continues(f, inst) {
            self.unseen_store = None;
        }
        Ok(())
    }

    /// What an instruction computes, if doing that twice gives the same.
    fn expression(&self, f: &Function, inst: Inst) -> Option<Expression> {
        if !is_repeatable(f, inst) {
            return None;
        }
        let mut operands: smallvec::SmallVec<[Value; 3]> = f.operands(inst).collect();
        let mut detail = match f.op(inst) {
            Op::ICmp { predicate, .. } | Op::FCmp { predicate, .. } => Detail::Predicate(predicate),
            Op::GetElementPtr { source_type, .. } => match forward_offset(f, inst, source_type) {
                Some(offset) => {
                    operands.truncate(1);
                    Detail::Offset(offset)
                }
                None => Detail::Type(source_type),
            },
            Op::ExtractValue { .. } | Op::InsertValue { .. } => {
                Detail::Indices(f.aggregate_indices(inst).to_vec())
            }
            Op::Call { function_type, .. } if self.merges_calls => Detail::Call {
                function_type,
                generation: may_read(f, inst).then_some(self.generation),
            },
            // The loads that can be merged have a table of their own.
            Op::Call { .. } | Op::Load { .. } => return None,
            _ => Detail::None,
        };

        // `a + b` and `b + a` get one spelling. The first operand of a call is its callee.
        let opcode = f.opcode(inst);
        let first = usize::from(opcode.is_call());
        // The attributes of a call's arguments would not change places with them.
        let is_plain = |at| {
            f.call_attributes(inst, irpipe_ir::Place::Parameter(at))
                .is_empty()
        };
        let can_swap = is_commutative(f, inst) && is_plain(0) && is_plain(1)
            || matches!(detail, Detail::Predicate(_));
        if can_swap && rank(operands[first]) > rank(operands[first + 1]) {
            operands.swap(first, first + 1);
            if let Detail::Predicate(predicate) = &mut detail {
                *predicate = predicate.swapped();
            }
        }
        Some(Expression {
            opcode,
            ty: f.type_of(inst),
            detail,
            operands,
        })
    }
}

/// The bytes that a `getelementptr` adds, unless it might pass its result on the way. Its flags
/// speak of each step, so one that goes out and back can be poison where a direct one is not.
fn forward_offset(f: &Function, gep: Inst, source_type: Type) -> Option<i64> {
    let goes_back = |index| f.as_int(index).is_some_and(i64::is_negative);
    if f.gep_indices(gep).len() > 1 && f.gep_indices(gep).any(goes_back) {
        return None;
    }
    gep_offset(f, source_type, f.gep_indices(gep))
}

/// An order of operands: arguments, then instructions, then constants.
fn rank(value: Value) -> (bool, Option<usize>, Option<usize>) {
    (
        value.is_constant(),
        value.as_inst().map(Inst::index),
        value.as_argument(),
    )
}

fn is_ordinary_access(f: &Function, access: Inst) -> bool {
    is_plain_access(f, access) && has_only_known_attachments(f, access)
}
