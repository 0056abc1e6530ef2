//! The paths that one call can take through its callee.

use smallvec::SmallVec;

use crate::semantics::target_for;
use crate::support::hash::HashMap;
use crate::{Block, Function, Inst, Map, Opcode, Value};

/// The part of a function that can run when some of its arguments are known constants.
///
/// Finding it costs as much as that part, however large the rest of the function is.
///
/// ```
/// use irpipe_ir::{Module, Paths};
///
/// let module: Module = "
///     define i8 @pick(i1 %first) {
///       br i1 %first, label %one, label %two
///     one:
///       ret i8 1
///     two:
///       ret i8 2
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let paths = Paths::new(&f, [(f.argument(0), f.bool(false))]);
/// assert_eq!(Vec::from_iter(paths.blocks().map(|block| f.name_of(block))), ["", "two"]);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[doc(hidden)]
pub struct Paths {
    /// Each block that can run, with the source of each edge into it that can be taken.
    sources: Map<Block, SmallVec<[Block; 2]>>,
    /// For each block whose branch or switch is decided, where it goes.
    choices: HashMap<Block, Block>,
}

impl Paths {
    /// Follows `f` from its entry, given pairs of an argument and its constant.
    pub fn new(f: &Function, known: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let mut paths = Self {
            sources: Map::from_iter([(f.entry(), SmallVec::new())]),
            choices: HashMap::default(),
        };
        let mut constants = HashMap::from_iter(known);
        // A block is reached after all that dominate it, so its operands have been folded by then.
        let mut next = 0;
        while let Some((&block, _)) = paths.sources.get_index(next) {
            next += 1;
            if !constants.is_empty() {
                fold_block(f, block, &mut constants);
            }
            let choice = f.terminator(block).and_then(|last| {
                let chooser = constant_or_itself(&constants, f.operands(last).next()?);
                // A loop's hints stand on this branch, and must stay.
                let has_hints = f.attachment(last, "llvm.loop").is_some();
                if has_hints {
                    None
                } else {
                    target_for(f, last, chooser)
                }
            });
            let mut add_edge = |target| paths.sources.entry(target).or_default().push(block);
            match choice {
                Some(target) => add_edge(target),
                None => f.successors(block).for_each(add_edge),
            }
            paths.choices.extend(choice.map(|target| (block, target)));
        }
        paths
    }

    /// The blocks that can run. The entry is first.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> + Clone {
        self.sources.keys().copied()
    }

    pub(super) fn contains(&self, block: Block) -> bool {
        self.sources.contains_key(&block)
    }

    /// The blocks in the function's own order, unless that is far more work to find than they are.
    pub(super) fn in_written_order(&self, f: &Function) -> Vec<Block> {
        const MOST_SKIPPED_FOR_EACH: usize = 16;
        if f.block_capacity() > MOST_SKIPPED_FOR_EACH * self.sources.len() {
            return self.blocks().collect();
        }
        f.blocks()
            .filter(|block| self.sources.contains_key(block))
            .collect()
    }

    /// Where an instruction goes, if it is a terminator that is decided.
    pub(super) fn choice(&self, f: &Function, inst: Inst) -> Option<Block> {
        if self.choices.is_empty() || !f.opcode(inst).is_terminator() {
            return None;
        }
        self.choices.get(&f.block_of(inst)).copied()
    }

    /// The operands of those entries of a phi whose edges can be taken.
    pub(super) fn entries(&self, f: &Function, phi: Inst) -> impl Iterator<Item = Value> {
        let sources = &self.sources[&f.block_of(phi)];
        let entries: SmallVec<[(Value, Block); 4]> = if sources.len() == f.incoming(phi).len() {
            f.incoming(phi).collect()
        } else {
            let entry = |&source| Some((f.incoming_value(phi, source)?, source));
            sources.iter().filter_map(entry).collect()
        };
        entries
            .into_iter()
            .flat_map(|(value, source)| [value, source.into()])
    }
}

/// Enters the constant of each instruction of a block whose operands are all known.
fn fold_block(f: &Function, block: Block, constants: &mut HashMap<Value, Value>) {
    // The folder picks a value for a frozen `undef`, and the copy need not get the same.
    let may_fold = |&inst: &Inst| !matches!(f.opcode(inst), Opcode::Freeze | Opcode::Phi);
    for inst in f.instructions_in(block).filter(may_fold) {
        let known = f
            .operands(inst)
            .map(|operand| constant_or_itself(constants, operand));
        let known: SmallVec<[Value; 4]> = known.take_while(|it| it.is_constant()).collect();
        if let Some(constant) = f.fold(inst, &known) {
            constants.insert(inst.into(), constant);
        }
    }
}

fn constant_or_itself(constants: &HashMap<Value, Value>, value: Value) -> Value {
    constants.get(&value).copied().unwrap_or(value)
}
