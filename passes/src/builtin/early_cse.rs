//! `early-cse`: does not compute, load or store the same thing twice.
//!
//! It walks the dominator tree with tables of what is available, and forgets a block's entries when it leaves that
//! block's subtree. Memory needs no alias analysis: each instruction that may write starts a new *generation*, and so
//! does each join, and a load is reused only within the generation that it was made in.

use std::hash::Hash;

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{
    AttributeKind, Block, Function, FunctionEditor, Inst, IntrinsicKind, Map, Op, Opcode, Place,
    Predicate, Result, Type, Value,
};

use crate::PassContext;
use crate::utilities::pattern::is_commutative;
use crate::utilities::{
    always_continues, gep_offset, has_only_known_attachments, has_result, intrinsic_kind,
    is_coroutine, is_plain_access, is_trivially_dead, may_read, may_write, merge_into,
    salvage_debug_info, simplify_instruction,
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

/// What an instruction computes. Flags and metadata are left out, since the one that stays can do without them.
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
    /// A `getelementptr` with constant indices is known by the bytes that it adds, however it spells them.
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
    /// A coroutine may go on in another thread, where even a call that touches no memory can give another result.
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

    /// The last access through a pointer, and the value that it read or wrote, if memory has not changed since.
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
        let pointer = f.operand(load, 0);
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
        let value = f.operand(store, 0);
        let pointer = f.operand(store, 1);
        let overwrites = |&earlier: &Inst| {
            f.operand(earlier, 1) == pointer && f.type_of(f.operand(earlier, 0)) == f.type_of(value)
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
        use IntrinsicKind::{Assume, ExperimentalNoaliasScopeDecl, Pseudoprobe, Sideeffect};
        match intrinsic_kind(f, inst) {
            Some(Assume) => {
                self.conditions.insert(f.operand(inst, 1), true);
                return Ok(());
            }
            // These claim to write only so that they stay in place.
            Some(ExperimentalNoaliasScopeDecl | Pseudoprobe | Sideeffect) => return Ok(()),
            _ => {}
        }
        if let Some(expression) = self.expression(f, inst) {
            if let Some(&earlier) = self.expressions.entries.get(&expression) {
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
        let opcode = f.opcode(inst);
        let mut operands: smallvec::SmallVec<[Value; 3]> = smallvec::SmallVec::new();
        let mut detail = match f.op(inst) {
            Op::ICmp { predicate, .. } | Op::FCmp { predicate, .. } => Detail::Predicate(predicate),
            Op::GetElementPtr { source_type, .. } => {
                gep_offset(f, source_type, f.gep_indices(inst))
                    .map_or(Detail::Type(source_type), Detail::Offset)
            }
            Op::ExtractValue { .. } | Op::InsertValue { .. } => {
                Detail::Indices(f.aggregate_indices(inst).to_vec())
            }
            Op::Call { function_type, .. } if self.merges_calls && is_repeatable_call(f, inst) => {
                Detail::Call {
                    function_type,
                    generation: may_read(f, inst).then_some(self.generation),
                }
            }
            Op::Cast { .. } | Op::FNeg { .. } | Op::Select { .. } | Op::Freeze { .. } => {
                Detail::None
            }
            Op::ExtractElement { .. } | Op::InsertElement { .. } | Op::ShuffleVector { .. } => {
                Detail::None
            }
            _ if opcode.is_binary() => Detail::None,
            _ => return None,
        };
        let counted = if matches!(detail, Detail::Offset(_)) {
            1
        } else {
            usize::MAX
        };
        operands.extend(f.operands(inst).take(counted));

        // `a + b` and `b + a` get one spelling.
        let can_swap = is_commutative(opcode) || matches!(detail, Detail::Predicate(_));
        if can_swap && rank(operands[0]) > rank(operands[1]) {
            operands.swap(0, 1);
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

fn is_repeatable_call(f: &Function, call: Inst) -> bool {
    use AttributeKind::{Convergent, NoMerge, StrictFP};
    let is_tied_to_its_place = || {
        [Convergent, NoMerge, StrictFP]
            .iter()
            .any(|&kind| f.call_has(call, Place::Function, kind))
            || f.call_has(call, Place::Result, AttributeKind::NoAlias)
            || f.tail_kind(call) == Some(irpipe_ir::TailKind::MustTail)
            || f.bundles(call).next().is_some()
    };
    has_result(f, call)
        && f.type_of(call) != Type::TOKEN
        && !may_write(f, call)
        && !is_tied_to_its_place()
}
