//! Rewrites the uses of a value that has come to have several definitions.

use irpipe_ir::analysis::DominatorTree;
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Map, Result, Set, Type, Use, Value};

use super::placement::{Origin, Placer};
use super::points::incoming_block;
use super::trivial_phis::remove_trivial_phis;
use crate::PassContext;

/// Gives each use the definition that reaches it, through new phis where paths meet. This is what a
/// pass needs after it has copied a block. A use that no definition reaches gets `undef`.
///
/// ```
/// use irpipe::{Module, PassContext, Type};
/// use irpipe::utilities::SsaUpdater;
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
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Debug)]
pub struct SsaUpdater {
    ty: Type,
    name: Vec<u8>,
    at_ends: Map<Block, Value>,
    after_instructions: Map<Inst, Value>,
}

impl SsaUpdater {
    /// For a value of type `ty`. Its phis are named `name`.
    pub fn new(ty: Type, name: impl AsRef<[u8]>) -> Self {
        Self {
            ty,
            name: name.as_ref().to_vec(),
            at_ends: Map::default(),
            after_instructions: Map::default(),
        }
    }

    /// Says that it is `value` at the end of `block`, as LLVM's `AddAvailableValue` does.
    ///
    /// A use inside the block gets what comes into the block, unless it is a use of `value` itself.
    pub fn define(&mut self, block: Block, value: impl Into<Value>) -> &mut Self {
        self.at_ends.insert(block, value.into());
        self
    }

    /// Says that it is `value` from just below `inst` on, as it is below a store. A block may have
    /// several such definitions.
    pub fn define_after(&mut self, inst: Inst, value: impl Into<Value>) -> &mut Self {
        self.after_instructions.insert(inst, value.into());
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
        let uses = Vec::from_iter(uses.into_iter().filter(|&found| !self.is_settled(f, found)));
        let point_of = |found: &Use| match incoming_block(f, found.user(), found.position()) {
            Some(source) => Point::End(source),
            None => Point::Before(found.user()),
        };
        let points = Vec::from_iter(uses.iter().map(point_of));
        let (values, phis) = self.place(f, context, &points)?;
        for (found, value) in uses.iter().zip(values) {
            f.set_operand(found.user(), found.position(), value)?;
        }
        remove_trivial_phis(f, &context.analysis(f), &phis).map(drop)
    }

    /// The value just above an instruction. Each call makes the phis that it needs anew.
    #[track_caller]
    pub fn value_before(
        &self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        inst: Inst,
    ) -> Result<Value> {
        let (values, _) = self.place(f, context, &[Point::Before(inst)])?;
        Ok(values[0])
    }

    /// Whether this is a use, inside a block, of the very value that the block ends with.
    fn is_settled(&self, f: &Function, found: Use) -> bool {
        let user = found.user();
        let operand = f.operand(user, found.position());
        let is_defined_below = |inst| inst == user || f.comes_before(user, inst);
        incoming_block(f, user, found.position()).is_none()
            && self.at_ends.get(&f.block_of(user)) == Some(&operand)
            && !operand.as_inst().is_some_and(is_defined_below)
    }

    /// The value at each point, and the phis that were made for those.
    #[track_caller]
    fn place(
        &self,
        f: &mut FunctionEditor,
        context: &mut PassContext,
        points: &[Point],
    ) -> Result<(Vec<Value>, Vec<Inst>)> {
        let (at_ends, inside) = self.walk_defining_blocks(f);
        // Each point has a value from its own block, or else needs what comes into that.
        let local = Vec::from_iter(points.iter().map(|&point| match point {
            Point::End(block) => at_ends.get(&block).copied().ok_or(block),
            Point::Before(inst) => inside.get(&inst).copied().ok_or(f.block_of(inst)),
        }));
        let reading = Vec::from_iter(local.iter().filter_map(|found| found.err()));

        let tree = context.analysis::<DominatorTree>(f);
        let (defining, definitions): (Vec<_>, Vec<_>) = at_ends.into_iter().unzip();
        let placement = Placer::new(f, context).place(&defining, &reading);
        let mut phis = Vec::new();
        for placed in &placement.phis {
            phis.push(f.at_top(placed.block).named(&self.name).phi(self.ty, &[])?);
        }
        let mut on_entry = placement
            .connect(f, &tree, self.ty, &phis, &definitions)?
            .into_iter();
        let values = local
            .into_iter()
            .filter_map(|found| found.ok().or_else(|| on_entry.next()));
        Ok((values.collect(), phis))
    }

    /// The value at the end of each block that defines one, and that above each instruction which
    /// has a definition above it in its block.
    fn walk_defining_blocks(&self, f: &Function) -> (Map<Block, Value>, Map<Inst, Value>) {
        let mut at_ends = self.at_ends.clone();
        let mut inside = Map::default();
        let blocks = self.after_instructions.keys().map(|&inst| f.block_of(inst));
        for block in Set::from_iter(blocks) {
            let mut current = None;
            for inst in f.instructions_in(block) {
                inside.extend(current.map(|value| (inst, value)));
                current = self.after_instructions.get(&inst).copied().or(current);
            }
            if let Some(last) = current {
                at_ends.entry(block).or_insert(last);
            }
        }
        (at_ends, inside)
    }
}

/// Where the value is needed.
#[derive(Clone, Copy)]
enum Point {
    Before(Inst),
    End(Block),
}

/// The ways of getting from the entry to one of `uses` without passing one of the `defining`
/// blocks, on which an [`SsaUpdater`] would give that use `undef`.
///
/// Each is a use and the last `length` blocks of a path, from the end backwards. A path ends at the
/// use, or where it meets one that has a definition. Each such end is given once, with the first
/// use that it leads to.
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
