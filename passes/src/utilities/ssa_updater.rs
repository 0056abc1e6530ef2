//! Rewrites the uses of a value that has come to have several definitions.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Map, Result, Set, Type, Use, Value};

use super::placement::{Origin, Placer};
use super::points::incoming_block;
use super::trivial_phis::remove_trivial_phis;
use crate::PassContext;

/// Gives each use the definition that reaches it, through new phis where paths meet. This is what a pass needs after
/// it has copied a block. A use that no definition reaches gets `undef`.
///
/// ```
/// use irpipe_ir::{Module, Type};
/// use irpipe_passes::PassContext;
/// use irpipe_passes::utilities::SsaUpdater;
///
/// let mut module: Module = "
///     define i32 @f(i1 %flag, i32 %old) {
///     entry:
///       br i1 %flag, label %reset, label %done
///     reset:
///       br label %done
///     done:
///       ret i32 %old
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let (old, reset) = (f.argument(1), f.blocks().nth(1).unwrap());
/// let uses = f.uses(old);
/// let mut updater = SsaUpdater::new(Type::I32, "merged");
/// updater.define(f.entry(), old).define(reset, f.int(Type::I32, 0));
/// updater.rewrite(&mut f, &mut PassContext::default(), uses)?;
/// assert!(f.to_string().contains("%merged = phi i32 [ 0, %reset ], [ %old, %entry ]"));
/// # Ok::<(), irpipe_ir::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct SsaUpdater {
    ty: Type,
    name: Vec<u8>,
    definitions: Map<Block, Value>,
}

impl SsaUpdater {
    /// For a value of type `ty`. Its phis are named `name`.
    pub fn new(ty: Type, name: impl AsRef<[u8]>) -> Self {
        Self {
            ty,
            name: name.as_ref().to_vec(),
            definitions: Map::default(),
        }
    }

    /// Says that it is `value` at the end of `block`, and already after `value` if that is an instruction of the block.
    pub fn define(&mut self, block: Block, value: impl Into<Value>) -> &mut Self {
        self.definitions.insert(block, value.into());
        self
    }

    /// Rewrites these uses. A phi's use is at the end of its incoming block.
    #[track_caller]
    pub fn rewrite(
        &self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        uses: impl IntoIterator<Item = Use>,
    ) -> Result<()> {
        let mut open = Vec::new();
        let mut reading = Vec::new();
        for found in uses {
            let user = found.user();
            let position = found.position();
            let edge = incoming_block(f, user, position);
            let block = edge.unwrap_or(f.block_of(user));
            let is_earlier = |value: &&Value| {
                edge.is_some()
                    || value
                        .as_inst()
                        .is_some_and(|inst| f.comes_before(inst, user))
            };
            match self.definitions.get(&block).filter(is_earlier) {
                Some(&value) => f.set_operand(user, position, value)?,
                None => {
                    open.push(found);
                    reading.push(block);
                }
            }
        }

        let tree = context.analysis::<DominatorTree>(f);
        let placement = Placer::new(f, context)
            .place(&Vec::from_iter(self.definitions.keys().copied()), &reading);
        let mut phis = Vec::<Inst>::new();
        for placed in &placement.phis {
            phis.push(f.at_top(placed.block).named(&self.name).phi(self.ty, &[])?);
        }
        let values = placement.connect(
            f,
            &tree,
            self.ty,
            &phis,
            &Vec::from_iter(self.definitions.values().copied()),
        )?;
        for (found, value) in open.iter().zip(values) {
            f.set_operand(found.user(), found.position(), value)?;
        }
        remove_trivial_phis(f, &tree, &phis).map(drop)
    }
}

/// The ways of getting from the entry to one of `uses` without passing one of the `defining` blocks, on which an
/// [`SsaUpdater`] would give that use `undef`.
///
/// Each is a use and the last `length` blocks of a path, from the end backwards. A path ends at the use, or where it
/// meets one that has a definition. Each such end is given once, with the first use that it leads to.
pub fn undefined_paths(
    f: &Function,
    context: &mut PassContext,
    defining: &[Block],
    uses: &[Use],
    length: usize,
) -> Vec<(Use, Vec<Block>)> {
    let reading_block = |found: &Use| {
        incoming_block(f, found.user(), found.position()).unwrap_or(f.block_of(found.user()))
    };
    let reading = Vec::from_iter(uses.iter().map(reading_block));
    let mut placer = Placer::new(f, context);
    let placement = placer.place(defining, &reading);

    let mut seen_phis = Set::default();
    let mut ends = Map::default();
    for ((&found, &block), &origin) in uses.iter().zip(&reading).zip(&placement.at_uses).rev() {
        let mut pending = vec![(origin, block, None)];
        while let Some((origin, last, join)) = pending.pop() {
            match origin {
                Origin::Undefined => _ = ends.entry((last, join)).or_insert(found),
                Origin::Phi(number) if seen_phis.insert(number) => {
                    let phi = &placement.phis[number];
                    let edges = placement.incoming(phi).iter().rev();
                    pending.extend(edges.map(|edge| (edge.origin, edge.block, Some(phi.block))));
                }
                _ => {}
            }
        }
    }
    let path = |last, join: Option<Block>| {
        join.into_iter()
            .chain(placer.path_back_from(last))
            .take(length)
            .collect()
    };
    ends.into_iter()
        .map(|((last, join), found)| (found, path(last, join)))
        .collect()
}
