//! Sending some of the edges into a block through a new block of their own.

use irpipe_ir::{Block, Function, FunctionEditor, Inst, Opcode, Result, Set, Type, Value};

use super::control::refusal;
use super::suffixed;

/// Sends all edges from `sources` to `block` through one new block, and returns it. Its name ends
/// in `suffix`.
///
/// Where the sources give a phi different values, the new block gets a phi too. A `landingpad` is
/// copied, since an unwind edge must end at one. There is no block, and no change, where the edges
/// cannot be moved: those of an `indirectbr` or a `callbr`, and those to the pad of a funclet.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::split_predecessors;
///
/// let mut module: Module = "
///     define i8 @f(i1 %c) {
///     entry:
///       br i1 %c, label %other, label %join
///     other:
///       br label %join
///     join:
///       %x = phi i8 [ 1, %entry ], [ 2, %other ]
///       ret i8 %x
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let [entry, _, join] = f.blocks().collect::<Vec<_>>()[..] else { unreachable!() };
/// split_predecessors(&mut f, join, &[entry], ".early")?;
/// assert!(f.to_string().contains("phi i8 [ 2, %other ], [ 1, %join.early ]"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn split_predecessors(
    f: &mut FunctionEditor,
    block: Block,
    sources: &[Block],
    suffix: &str,
) -> Result<Option<Block>> {
    Ok(split_in_groups(f, block, &[sources], suffix)?.pop())
}

/// As [`split_predecessors`], with a new block for each of several groups that share no source. A
/// landing pad's other edges then move once, and not once for each group.
#[track_caller]
pub(super) fn split_in_groups(
    f: &mut FunctionEditor,
    block: Block,
    groups: &[&[Block]],
    suffix: &str,
) -> Result<Vec<Block>> {
    let mut edge_groups = Vec::new();
    for sources in groups {
        let sources = Set::from_iter(sources.iter().copied());
        let edges = edges_between(f, &sources, block);
        let found = Set::from_iter(edges.iter().map(|edge| edge.source));
        if sources.is_empty() || found.len() < sources.len() {
            let message = format!("not all of these blocks go to {}", f.display(block));
            return Err(refusal(
                f,
                message,
                "give one or more of its `predecessors`",
            ));
        }
        edge_groups.push(edges);
    }
    let is_fixed = |edge: &Edge| {
        matches!(
            f.opcode(edge.terminator),
            Opcode::IndirectBr | Opcode::CallBr
        )
    };
    let pad = f
        .first_non_phi(block)
        .filter(|&first| f.opcode(first).is_pad());
    let can_be_copied = |pad| f.opcode(pad) == Opcode::LandingPad && f.type_of(pad) != Type::TOKEN;
    if edge_groups.iter().flatten().any(is_fixed) || !pad.is_none_or(can_be_copied) {
        return Ok(Vec::new());
    }

    let mut new_blocks = Vec::new();
    for edges in &edge_groups {
        new_blocks.push(funnel(f, block, edges, suffix)?);
    }
    if let Some(pad) = pad {
        distribute_pad(f, pad, &new_blocks, suffix)?;
    }
    Ok(new_blocks)
}

/// An operand of a terminator that is a block.
struct Edge {
    source: Block,
    terminator: Inst,
    position: usize,
}

/// The edges from `sources` to `block`, in the order of the sources.
///
/// They are looked for from whichever side has less to read, so that neither a switch with many
/// cases nor a block with many predecessors makes splitting them all quadratic.
fn edges_between(f: &Function, sources: &Set<Block>, block: Block) -> Vec<Edge> {
    let terminators = sources.iter().filter_map(|&source| f.terminator(source));
    let edge = |terminator, position| Edge {
        source: f.block_of(terminator),
        terminator,
        position,
    };
    let operand_count = terminators.clone().map(|it| f.operands(it).len()).sum();
    if f.uses(block).nth(operand_count).is_some() {
        let edges_of = |terminator| {
            let positions = f
                .operands(terminator)
                .enumerate()
                .filter(|&(_, it)| it == block);
            positions.map(move |(position, _)| edge(terminator, position))
        };
        return terminators.flat_map(edges_of).collect();
    }
    let by_terminators = f
        .uses(block)
        .filter(|found| f.opcode(found.user()) != Opcode::Phi);
    let all = by_terminators.map(|found| edge(found.user(), found.position()));
    let mut edges = Vec::from_iter(all.filter(|edge| sources.contains(&edge.source)));
    edges.sort_by_key(|edge| sources.get_index_of(&edge.source));
    edges
}

/// Leads edges through a new block, which merges what they gave to the phis of `block`.
#[track_caller]
fn funnel(f: &mut FunctionEditor, block: Block, edges: &[Edge], suffix: &str) -> Result<Block> {
    let sources = Vec::from_iter(edges.iter().map(|edge| edge.source));
    let name = suffixed(f, block, suffix);
    let new = f.add_block_after(sources[sources.len() - 1], name)?;
    let location = f
        .first_non_phi(block)
        .and_then(|first| f.location_of(first));
    f.at_end(new).located(location).br(block)?;
    for edge in edges {
        f.set_operand(edge.terminator, edge.position, new)?;
    }
    for phi in f.phis(block) {
        let moved = f.remove_incoming(phi, &sources)?;
        let value = match moved[..] {
            [(first, _), ..] if moved.iter().all(|&(value, _)| value == first) => first,
            _ => {
                let name = suffixed(f, phi, ".ph");
                let ty = f.type_of(phi);
                f.at_top(new).named(name).phi(ty, &moved)?.into()
            }
        };
        f.add_incoming(phi, value, new)?;
    }
    Ok(new)
}

/// Gives each new block a copy of the landing pad that it leads to. The old block is then no pad,
/// so its other edges need one of their own too.
#[track_caller]
fn distribute_pad(
    f: &mut FunctionEditor,
    pad: Inst,
    new_blocks: &[Block],
    suffix: &str,
) -> Result<()> {
    let block = f.block_of(pad);
    let mut pad_blocks = Set::from_iter(new_blocks.iter().copied());
    let others = Set::from_iter(f.predecessors(block).filter(|it| !pad_blocks.contains(it)));
    if !others.is_empty() {
        let edges = edges_between(f, &others, block);
        pad_blocks.insert(funnel(f, block, &edges, &format!("{suffix}.split-lp"))?);
    }
    let mut entries: Vec<(Value, Block)> = Vec::new();
    for new in pad_blocks {
        entries.push((f.at_start(new).copy(pad)?.into(), new));
    }
    let ty = f.type_of(pad);
    let merged = match entries[..] {
        [(only, _)] => only,
        _ if !f.is_used(pad) => f.poison(ty),
        _ => f.before(pad).phi(ty, &entries)?.into(),
    };
    f.replace(pad, merged)
}
