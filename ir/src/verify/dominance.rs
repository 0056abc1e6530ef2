//! A value must have been computed on every path to each of its uses. This also works out why one has not.

use super::body::Scene;
use crate::analysis::Loops;
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{Block, Function, Inst, Map, Op, Opcode};
use std::cell::LazyCell;

/// A path takes a search of the function, so only this many faults of one function get one.
const MOST_PATHS: usize = 50;
const MOST_LABELS: usize = 3;

#[derive(Clone, Copy)]
struct Misuse {
    user: Inst,
    position: usize,
    /// Where the value is read: the user's block, or for a phi the block that the edge comes from.
    block: Block,
}

/// The uses that their definitions do not dominate, by definition: one misplaced value is one fault.
#[derive(Default)]
pub(super) struct Misuses(Map<Inst, Vec<Misuse>>);

impl Misuses {
    /// Checks an operand that is an instruction's result, and that no earlier instruction of the user's block computes,
    /// unless the user is a phi.
    #[inline(always)]
    pub fn check(
        &mut self,
        scene: &Scene<'_>,
        user: Inst,
        position: usize,
        definition: Inst,
        block: Block,
    ) {
        let f = scene.f;
        let tree = scene.tree();
        let user_data = scene.body.inst(user.id);
        let data = scene.body.inst(definition.id);
        let is_phi = user_data.header.opcode == Opcode::Phi;
        let home = f.block_handle(data.block);
        let is_available = match data.header.opcode {
            Opcode::Invoke => match normal_target(f, definition) {
                Some(normal) => {
                    is_phi && block == home && user_data.block == normal.id
                        || tree.edge_dominates(home, normal, block)
                }
                None => true,
            },
            _ if home == block && !is_phi => !tree.is_reachable(block),
            _ => tree.dominates(home, block),
        };
        if !is_available && !is_metadata(f, user, position) {
            self.0.entry(definition).or_default().push(Misuse {
                user,
                position,
                block,
            });
        }
    }

    #[inline]
    pub fn explain(self, scene: &Scene<'_>, faults: &mut Vec<Diagnostic>) {
        let loops = LazyCell::new(|| Loops::new(scene.tree()));
        for (count, (definition, uses)) in self.0.into_iter().enumerate() {
            let mut fault = explain(scene, &loops, definition, uses[0], count < MOST_PATHS);
            for other in uses.iter().skip(1).take(MOST_LABELS - 1) {
                fault = fault.label(Site::Operand(other.user, other.position), "also used here");
            }
            if uses.len() > MOST_LABELS {
                fault = fault.note(format!("it has {} such uses in all", uses.len()));
            }
            faults.push(fault);
        }
    }
}

/// `metadata i32 %x` mentions a value without using it.
#[cold]
fn is_metadata(f: &Function<'_>, user: Inst, position: usize) -> bool {
    let parameters = f
        .call_site(user)
        .and_then(|site| f.signature(site.function_type))
        .map(|signature| signature.1);
    parameters.and_then(|parameters| parameters.get(position.checked_sub(1)?))
        == Some(&crate::Type::METADATA)
}

/// Where an invoke goes when it returns. If it unwinds there too, that is the fault to report.
fn normal_target(f: &Function<'_>, inst: Inst) -> Option<Block> {
    match f.op(inst) {
        Op::Invoke { normal, unwind, .. } if normal != unwind => Some(normal),
        _ => None,
    }
}

#[cold]
fn explain(
    scene: &Scene<'_>,
    loops: &LazyCell<Loops, impl FnOnce() -> Loops>,
    definition: Inst,
    misuse: Misuse,
    wants_path: bool,
) -> Diagnostic {
    const LLVM: &str = "Instruction does not dominate all uses!";
    let (
        f,
        tree,
        Misuse {
            user,
            position,
            block,
        },
    ) = (scene.f, scene.tree(), misuse);
    let home = f.block_of(definition);
    let is_phi = f.opcode(user) == Opcode::Phi;
    let name = f.display(definition);
    let there = f.display(home);
    let here = f.display(block);
    let error = |message: String, used: String, defined: String| {
        Diagnostic::error(Code::Dominance, message)
            .label(Site::Operand(user, position), used)
            .label(Site::Inst(definition), defined)
    };
    if user == definition && !is_phi {
        return Diagnostic::error(Code::Dominance, format!("{name} is computed from itself"))
            .label(Site::Operand(user, position), "this has no value yet")
            .llvm("Only PHI nodes may reference their own value!")
            .help(format!("read the value of the previous trip round a loop through a phi: one entry for the start, and {name} for the edge back"));
    }
    if home == block && !is_phi {
        return error(
            format!("{name} is used before it is computed"),
            "used here".into(),
            format!("computed only here, further down {here}"),
        )
        .llvm(LLVM)
        .help(format!(
            "move {} below {name}, or {name} above it",
            f.mention(user)
        ));
    }
    let normal = normal_target(f, definition);
    let used = if is_phi {
        format!("read at the end of {here}")
    } else {
        format!("used in {here}")
    };
    let defined = format!("defined in {there}");
    let not_computed = format!("{name} is used where it has not been computed");
    let by_slot = "or keep the value in an entry-block alloca, which `mem2reg` turns into phis";
    let (fault, help) = if let Some(normal) = normal.filter(|_| tree.dominates(home, block)) {
        let normal = f.display(normal);
        let message =
            format!("{name} is used in {here}, which is reached when its `invoke` throws");
        let help = format!(
            "use {name} only from {normal} on; if {here} needs it, store it in {normal} to a slot that is initialised before the `invoke`"
        );
        (
            error(
                message,
                used,
                format!("this has a result only on the edge to {normal}"),
            ),
            help,
        )
    } else if is_phi {
        let message = format!(
            "{name} has no value on the edge from {here}, where the phi {} reads it",
            f.display(user)
        );
        let is_sibling = f.opcode(definition) == Opcode::Phi && home == f.block_of(user);
        let help = match f
            .incoming(definition)
            .find(|entry| entry.1 == block && entry.0 != definition)
        {
            Some((value, _)) if is_sibling => {
                format!(
                    "the phis of a block all read before any is set; write {}, which {name} takes on that edge",
                    f.display(value)
                )
            }
            _ => format!("give the entry for {here} a value that is computed by the end of {here}"),
        };
        (error(message, used, defined), help)
    } else if f.opcode(definition) == Opcode::Alloca {
        let message =
            format!("the slot {name} is allocated in {there}, and used where that has not run");
        (
            error(message, used, defined),
            format!(
                "move the alloca to the entry block, {}, and leave only its stores in {there}",
                f.display(f.entry())
            ),
        )
    } else if !tree.is_reachable(home) {
        let fault = error(not_computed, used, defined).note(format!("no path reaches {there}"));
        (
            fault,
            format!("add the missing branch to {there}, or compute {name} in a block that runs"),
        )
    } else if tree.dominates(block, home) {
        let fault = error(not_computed, used, defined)
            .note(format!("{here} runs before {there} on every path"));
        let carry = if loops.innermost(block).is_some() {
            ", or carry the previous trip's value round the loop with a phi"
        } else {
            ""
        };
        (
            fault,
            format!(
                "move {} after the definition, in {there}{carry}",
                f.mention(user)
            ),
        )
    } else if let Some(skipped) = loops.innermost(home).filter(|found| !found.contains(block)) {
        let header = f.display(skipped.header());
        let message = format!("{name} is used after a loop that may not have computed it");
        (
            error(message, used, defined),
            format!(
                "carry it in a phi in {header}, with a value for when {there} never runs; {by_slot}"
            ),
        )
    } else {
        let message =
            format!("{name} is computed in {there}, but {here} can be reached without it");
        let join = std::iter::successors(Some(block), |&below| tree.immediate_dominator(below))
            .take(if wants_path { 1000 } else { 1 });
        let join = join
            .take_while(|&above| !tree.dominates(above, home))
            .last()
            .unwrap_or(block);
        let help = match tree.cfg().predecessors(join).len() {
            2.. => format!(
                "merge it with a phi in {} that has a value for each way in; {by_slot}",
                f.display(join)
            ),
            _ => format!("compute it before the paths to {there} and {here} part"),
        };
        (error(message, used, defined), help)
    };
    let is_open = |from, to| from != home || normal.is_some_and(|normal| to != normal);
    let path = if wants_path {
        tree.cfg().shortest_path(block, is_open)
    } else {
        Vec::new()
    };
    describe_path(f, fault, &path, &name).llvm(LLVM).help(help)
}

fn describe_path(f: &Function<'_>, fault: Diagnostic, path: &[Block], name: &str) -> Diagnostic {
    const ENDS: usize = 4;
    if path.len() < 2 {
        return fault;
    }
    let show = |blocks: &[Block]| {
        blocks
            .iter()
            .map(|&block| f.display(block))
            .collect::<Vec<_>>()
            .join(" -> ")
    };
    let route = match path.len().saturating_sub(2 * ENDS) {
        0 | 1 => show(path),
        skipped => format!(
            "{} -> ({skipped} more) -> {}",
            show(&path[..ENDS]),
            show(&path[ENDS + skipped..])
        ),
    };
    let fault = fault.note(format!("the path {route} does not compute {name}"));
    let edges: crate::Set<&[Block]> = path.windows(2).collect();
    match f
        .new_edges()
        .rfind(|&(from, to, author)| author.pass().is_some() && edges.contains(&[from, to][..]))
    {
        Some((from, to, author)) => {
            fault.note(format!("the edge {} was added {author}", show(&[from, to])))
        }
        None => fault,
    }
}
