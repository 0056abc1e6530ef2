//! A solver for problems of data flow, and liveness as its first user.

use std::collections::BTreeSet;
use std::hash::Hash;

pub use fixedbitset::FixedBitSet as BitSet;
use irpipe_ir::{Block, Function, Map, Opcode, Set, Value};

use crate::{PassContext, analysis};

/// What is known at a point. `default()` is what is known before anything has flowed there.
pub trait Lattice: Clone + Default {
    /// Takes in what comes along another path, and returns whether that changed anything. It must
    /// stop changing in the end, or the solver will not.
    fn join(&mut self, other: &Self) -> bool;
}

/// The union.
impl<T: Clone + Eq + Hash> Lattice for Set<T> {
    fn join(&mut self, other: &Self) -> bool {
        let count = self.len();
        self.extend(other.iter().cloned());
        self.len() > count
    }
}

/// The union. A set grows to the length that it needs.
impl Lattice for BitSet {
    fn join(&mut self, other: &Self) -> bool {
        let is_news = !other.is_subset(self);
        self.union_with(other);
        is_news
    }
}

/// What is known at the top and at the end of each reachable block.
///
/// ```
/// use irpipe::utilities::{BitSet, Dataflow};
/// use irpipe::Module;
///
/// let module: Module = "
///     define void @f(i1 %flag) {
///       br i1 %flag, label %side, label %join
///     side:
///       br label %join
///     join:
///       ret void
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let passed = Dataflow::forward(&f, BitSet::new(), |block, blocks| blocks.grow_and_insert(block.index()));
/// assert_eq!(passed.at_top(f.blocks().last().unwrap()).unwrap().count_ones(..), 2);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct Dataflow<L> {
    at_top: Map<Block, L>,
    at_end: Map<Block, L>,
}

impl<L: Lattice> Dataflow<L> {
    /// Solves a problem that flows from the entry, where `initial` holds. `transfer` turns what is
    /// known at the top of a block into what is known at its end.
    pub fn forward(f: &Function, initial: L, transfer: impl FnMut(Block, &mut L)) -> Self {
        let cfg = f.dominator_tree().cfg();
        let mut at_top = unknown_in(cfg.reverse_postorder());
        at_top[&f.entry()] = initial;
        let at_end = solve(&mut at_top, |block| cfg.successors(block), transfer);
        Self { at_top, at_end }
    }

    /// Solves one that flows back from the blocks with no successor, at whose ends `initial` holds.
    /// `transfer` turns what is known at the end of a block into what is known at its top.
    pub fn backward(f: &Function, initial: L, transfer: impl FnMut(Block, &mut L)) -> Self {
        let cfg = f.dominator_tree().cfg();
        let mut at_end = unknown_in::<L>(cfg.reverse_postorder().into_iter().rev());
        for (&block, known) in &mut at_end {
            if cfg.successors(block).len() == 0 {
                known.clone_from(&initial);
            }
        }
        let at_top = solve(&mut at_end, |block| cfg.predecessors(block), transfer);
        Self { at_top, at_end }
    }

    /// What is known at the top of a block, if that can be reached.
    pub fn at_top(&self, block: Block) -> Option<&L> {
        self.at_top.get(&block)
    }

    /// What is known at the end of a block, if that can be reached.
    pub fn at_end(&self, block: Block) -> Option<&L> {
        self.at_end.get(&block)
    }
}

fn unknown_in<L: Lattice>(blocks: impl IntoIterator<Item = Block>) -> Map<Block, L> {
    blocks
        .into_iter()
        .map(|block| (block, L::default()))
        .collect()
}

/// Sweeps over the blocks in the order of `inputs` until nothing changes, and returns their
/// outputs. Each sweep visits only those whose input has changed.
fn solve<L: Lattice, N: Iterator<Item = Block>>(
    inputs: &mut Map<Block, L>,
    onward: impl Fn(Block) -> N,
    mut transfer: impl FnMut(Block, &mut L),
) -> Map<Block, L> {
    let mut outputs = unknown_in::<L>(inputs.keys().copied());
    let mut pending = BTreeSet::from_iter(0..inputs.len());
    let mut place = 0;
    while let Some(&next) = pending.range(place..).next().or(pending.first()) {
        pending.remove(&next);
        place = next + 1;
        let (&block, input) = inputs
            .get_index(next)
            .expect("only places of blocks are pending");
        let mut known = input.clone();
        transfer(block, &mut known);
        for neighbor in onward(block) {
            if let Some((at, _, input)) = inputs.get_full_mut(&neighbor)
                && input.join(&known)
            {
                pending.insert(at);
            }
        }
        outputs[next] = known;
    }
    outputs
}

analysis!(
    "liveness",
    "The values that may still be used",
    Liveness,
    Liveness::new
);

/// The arguments and results that some path from a point may still use. A phi uses its entry at the
/// end of the block that it comes from.
///
/// ```
/// use irpipe::utilities::Liveness;
/// use irpipe::{Module, PassContext};
///
/// let module: Module = "
///     define i8 @f(i8 %kept, i1 %flag) {
///       br i1 %flag, label %done, label %done
///     done:
///       ret i8 %kept
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let live = PassContext::default().analysis::<Liveness>(&f);
/// assert_eq!(live.at_top(f.entry()).count(), 2);
/// assert!(live.at_top(f.blocks().last().unwrap()).eq([f.argument(0)]));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct Liveness(Dataflow<Set<Value>>);

impl Liveness {
    fn new(f: &Function, _: &mut PassContext) -> Self {
        let is_local = |value: &Value| value.as_inst().is_some() || value.as_argument().is_some();
        let mut sent = Map::<Block, Vec<Value>>::default();
        for phi in f.blocks().flat_map(|block| f.phis(block)) {
            for (value, source) in f.incoming(phi).filter(|(value, _)| is_local(value)) {
                sent.entry(source).or_default().push(value);
            }
        }
        let mut flow = Dataflow::backward(f, Set::default(), |block, live| {
            live.extend(sent.get(&block).into_iter().flatten());
            for inst in f.instructions_in(block).rev() {
                live.swap_remove(&Value::from(inst));
                if f.opcode(inst) != Opcode::Phi {
                    live.extend(f.operands(inst).filter(is_local));
                }
            }
        });
        for (block, live) in &mut flow.at_end {
            live.extend(sent.get(block).into_iter().flatten());
        }
        Self(flow)
    }

    /// Those that are live on entry to a block. Its own phis are not among them.
    pub fn at_top(&self, block: Block) -> impl Iterator<Item = Value> {
        self.0.at_top(block).into_iter().flatten().copied()
    }

    /// Those that are live after the terminator of a block.
    pub fn at_end(&self, block: Block) -> impl Iterator<Item = Value> {
        self.0.at_end(block).into_iter().flatten().copied()
    }
}
