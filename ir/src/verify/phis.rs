//! A phi has one entry for each edge into its block.

use super::body::Context;
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::handle::Raw;
use crate::{Block, Function, Inst, Map};

/// Comparing a phi with its block's edges in full is for this many faults of one function.
const MOST_EXPLAINED: usize = 50;
const MOST_LISTED: usize = 5;

#[derive(Default)]
pub(super) struct PhiChecker {
    /// For each block, the edges from it that no entry has matched yet, and the value of the entry that matched last.
    unmatched: Vec<(u32, Option<Raw>)>,
    faults: usize,
}

impl PhiChecker {
    pub fn check(
        &mut self,
        context: &Context<'_>,
        phi: Inst,
        block: Block,
        operands: &[Raw],
    ) -> Result<()> {
        let entries = operands.as_chunks().0;
        let predecessors = context.tree().cfg().predecessors(block);
        if entries.len() == predecessors.len() {
            self.unmatched.resize(context.f.block_capacity(), (0, None));
            predecessors
                .clone()
                .for_each(|from| self.unmatched[from.index()].0 += 1);
            let agrees = entries.iter().all(|&[value, from]| {
                match self.unmatched.get_mut(from.payload() as usize) {
                    Some((edges @ 1.., earlier)) => {
                        *edges -= 1;
                        *earlier.get_or_insert(value) == value
                    }
                    _ => false,
                }
            });
            predecessors.for_each(|from| self.unmatched[from.index()] = (0, None));
            if agrees {
                return Ok(());
            }
        }
        self.faults += 1;
        Err(explain(context, phi, block, self.faults <= MOST_EXPLAINED))
    }
}

/// "%a", "%a and %b", "%a, %b and 7 more".
fn list(f: &Function<'_>, blocks: &[Block]) -> String {
    let mut names: Vec<_> = blocks
        .iter()
        .take(MOST_LISTED)
        .map(|&block| f.display(block))
        .collect();
    names.extend(
        (blocks.len() > MOST_LISTED).then(|| format!("{} more", blocks.len() - MOST_LISTED)),
    );
    match &names[..] {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => names.concat(),
    }
}

#[cold]
fn explain(context: &Context<'_>, phi: Inst, block: Block, in_full: bool) -> Diagnostic {
    let f = context.f;
    let tree = context.tree();
    let name = f.display(phi);
    let here = f.display(block);
    let predecessors = tree.cfg().predecessors(block);
    let error = |problem: String| {
        Diagnostic::error(Code::PhiPredecessors, format!("the phi {name} {problem}"))
    };
    if !in_full {
        return error(format!("does not match the edges into {here}"))
            .label(Site::Inst(phi), "")
            .help("give it one entry for each edge");
    }
    // For each block: its edges to here, and the numbers of its entries.
    let mut tally = Map::<Block, (usize, Vec<usize>)>::default();
    predecessors
        .clone()
        .for_each(|from| tally.entry(from).or_default().0 += 1);
    f.incoming(phi)
        .enumerate()
        .for_each(|(entry, (_, from))| tally.entry(from).or_default().1.push(entry));
    let blocks = |keep: fn(usize, usize) -> bool| -> Vec<Block> {
        tally
            .iter()
            .filter(|(_, (edges, entries))| keep(*edges, entries.len()))
            .map(|row| *row.0)
            .collect()
    };
    let missing = blocks(|_, entries| entries == 0);
    let short = blocks(|edges, entries| (1..edges).contains(&entries));
    let extra = blocks(|edges, _| edges == 0);
    let repeated = blocks(|edges, entries| (1..entries).contains(&edges));
    let kinds = [
        (&missing, "has no entry for", "add an entry for", ""),
        (
            &extra,
            "has an entry for",
            "remove the entry for",
            ", from where no edge comes",
        ),
        (
            &short,
            "has fewer entries than there are edges from",
            "repeat the entry, once for each edge, for",
            "",
        ),
        (
            &repeated,
            "has more entries than there are edges from",
            "remove the repeated entry for",
            "",
        ),
    ];
    let kinds = kinds.iter().filter(|kind| !kind.0.is_empty());
    let problems: Vec<_> = kinds
        .clone()
        .map(|(blocks, problem, _, tail)| format!("{problem} {}{tail}", list(f, blocks)))
        .collect();
    let value = |entry: usize| f.operand(phi, 2 * entry);
    let conflict = tally.iter().find_map(|(&from, (_, entries))| {
        Some((
            from,
            *entries.first()?,
            *entries
                .iter()
                .find(|&&other| value(other) != value(entries[0]))?,
        ))
    });
    if let Some((from, first, second)) = conflict.filter(|_| problems.is_empty()) {
        let from = f.display(from);
        return error(format!("has two different values for {from}"))
            .label(Site::Operand(phi, 2 * second), "")
            .label(Site::Operand(phi, 2 * first), "")
            .note(format!("a phi knows only which block came before, so it cannot tell the edges from {from} apart"))
            .llvm("PHI node has multiple entries for the same basic block with different incoming values!")
            .help(format!(
                "choose the value with a `select` in {from}, or send one of the edges through a block of its own"
            ));
    }
    let mut fault = error(problems.join(", and "));
    for from in extra.iter().chain(&repeated).take(MOST_LISTED) {
        let (edges, entries) = &tally[from];
        let text = if *edges == 0 {
            format!("this does not branch to {here}")
        } else {
            "one entry too many".into()
        };
        fault = fault.label(Site::Operand(phi, 2 * entries[*edges] + 1), text);
    }
    fault = super::at(fault, Site::Inst(phi));
    for branch in missing
        .iter()
        .chain(&short)
        .take(MOST_LISTED)
        .filter_map(|&from| f.terminator(from))
    {
        fault = fault.label(
            Site::Inst(branch),
            format!("{} goes to {here} here", f.display(f.block_of(branch))),
        );
    }
    let help = match (&missing[..], &extra[..]) {
        (&[new], &[old]) if tree.dominates(old, new) => format!(
            "write {} in place of {}: the code went on in a new block, so ask the builder for its current block after building the value",
            f.display(new),
            f.display(old)
        ),
        _ => kinds
            .map(|(blocks, _, cure, _)| format!("{cure} {}", list(f, blocks)))
            .collect::<Vec<_>>()
            .join(", and "),
    };
    let llvm = match f.incoming(phi).len() == predecessors.len() {
        true => "PHI node entries do not match predecessors!",
        false => "PHINode should have one entry for each predecessor of its parent basic block!",
    };
    let sources = match blocks(|edges, _| edges > 0) {
        sources if sources.is_empty() => format!("nothing branches to {here}"),
        sources => format!("{here} is reached from {}", list(f, &sources)),
    };
    fault.note(sources).llvm(llvm).help(help)
}
