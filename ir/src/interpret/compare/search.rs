//! The search for an input on which one function differs.
//!
//! Inputs that take a new edge of the old code are kept, and varied: an answer is drawn again, or set to what the code
//! compared it with.

use super::plan::Subject;
use super::trial::{Difference, Ending, Trial};
use crate::interpret::machine::{Machine, Mode, Scope};
use crate::interpret::memory::ObjectId;
use crate::interpret::word::Word;
use crate::interpret::world::{Choice, Choices, Random, Recipe, World};
use crate::interpret::{Stop, show};
use crate::support::hash::hash_of;
use crate::{Code, Diagnostic, Function, Map, Module, Set, Site};
use std::cell::RefCell;
use std::rc::Rc;

/// Bounds on one run of the old code. The new code gets several times as much, since a pass may make code longer.
const STEPS: u64 = 3000;
const BYTES: usize = 1 << 17;

/// What the search found for one function.
#[derive(Default)]
pub(super) struct Finding {
    pub difference: Option<Diagnostic>,
    /// The commonest reason why runs told nothing, if none told anything.
    pub obstacle: Option<String>,
    pub blocks_run: usize,
}

/// An input worth varying, and the changes that its comparisons suggest.
struct Parent {
    choices: Choices,
    hints: Vec<(u64, Choice)>,
}

fn recipe(functions: [&Function<'_>; 2]) -> Recipe {
    let mut integers = Set::default();
    let mut reals = Vec::new();
    let mut may_alias = true;
    for f in functions {
        for inst in f
            .instructions()
            .filter(|&inst| f.opcode(inst) != crate::Opcode::Alloca)
        {
            may_alias &= f.attachment(inst, "noalias").is_none() && !relies_on_memory(f, inst);
            let constants = f.operands(inst).filter(|operand| operand.is_constant());
            for constant in constants
                .flat_map(|constant| f.constant_operands(constant).take(16).chain([constant]))
            {
                integers.extend(f.as_int(constant).map(Word::from));
                reals.extend(f.as_float(constant));
            }
        }
    }
    let layout = functions[0].data_layout();
    Recipe {
        integers: integers.into_iter().collect(),
        reals,
        may_alias,
        pointer_bits: layout.pointer_bits(0),
        is_big_endian: layout.is_big_endian(),
    }
}

fn relies_on_memory(f: &Function<'_>, inst: crate::Inst) -> bool {
    f.attachments(inst)
        .any(|(name, _)| name.starts_with(b"invariant.") || name == "noalias")
}

/// For each comparison, the inputs that equal one side, set to the other side or to a neighbour of it.
fn hints(machine: &Machine<'_>, random: &mut Random) -> Vec<(u64, Choice)> {
    let world = machine.world.borrow();
    let mut hints = Vec::new();
    for (a, b, bits) in machine.trace.comparisons.iter().rev().take(48) {
        for (seen, wanted) in [(a, b), (b, a)] {
            let is_seen = |input: &&crate::interpret::world::Input| {
                let width = input.shape.bits().min(*bits);
                input.value.is_known() && input.value.bits.wrap(width) == seen.bits.wrap(width)
            };
            for input in world.inputs.iter().rev().filter(is_seen).take(2) {
                let nudge = if seen == wanted {
                    [1, -1][random.below(2)]
                } else {
                    [0, 0, 0, 1, -1][random.below(5)]
                };
                hints.extend(
                    match wanted.object {
                        ObjectId::NONE if input.value.object != ObjectId::NONE => {
                            Some(Choice::Bits(Word::ZERO))
                        }
                        ObjectId::NONE => {
                            Some(Choice::Bits(&wanted.bits.signed(*bits) + &nudge.into()))
                        }
                        _ => world.alias_of(wanted),
                    }
                    .map(|choice| (input.key, choice)),
                );
            }
        }
    }
    hints
}

fn vary(parent: &Parent, random: &mut Random) -> Choices {
    let mut choices = parent.choices.clone();
    for _ in 0..1 + random.below(2) * random.below(4) {
        let count = choices.len();
        // A run that ends badly usually does so because of one of its last inputs.
        let at = if random.below(2) == 0 {
            random.below(count)
        } else {
            count.saturating_sub(1 + random.below(4))
        };
        match random.pick(&parent.hints).filter(|_| random.below(2) == 0) {
            Some((key, choice)) => drop(choices.insert(*key, choice.clone())),
            None => drop(choices.swap_remove_index(at)),
        }
    }
    choices
}

pub(super) struct Search<'s> {
    pub modules: [&'s Module; 2],
    pub scope: &'s Scope,
    pub seed: u64,
    /// Multiplies the number of runs.
    pub effort: usize,
}

impl Search<'_> {
    pub fn test(&self, subject: &Subject) -> Finding {
        let (Some(old), Some(new)) = (
            self.modules[0].function(subject.before),
            self.modules[1].function(subject.after),
        ) else {
            return Finding::default();
        };
        if let Some(obstacle) = subject.obstacle {
            return Finding {
                obstacle: Some(obstacle.into()),
                ..Finding::default()
            };
        }
        let functions = [&old, &new];
        let recipe = Rc::new(recipe([&old, &new]));
        let is_quiet = functions
            .iter()
            .any(|f| f.instructions().any(|inst| relies_on_memory(f, inst)));
        let world = RefCell::new(World::new(recipe.clone(), 0, Choices::default()));
        let mut before = Machine::new(self.modules[0], &world, self.scope, Mode::Before);
        let mut after = Machine::new(self.modules[1], &world, self.scope, Mode::After);
        let mut random = Random(hash_of(&(self.seed, old.name())));
        let (mut parents, mut edges, mut blocks, mut reasons) = (
            Vec::<Parent>::new(),
            Set::default(),
            Set::default(),
            Map::<String, usize>::default(),
        );
        let patience = self.effort * (12 + old.blocks().count().min(60));
        let mut idle = 0;
        let mut steps = 0;
        while idle < patience
            && steps < self.effort as u64 * (10 + old.blocks().count() as u64).min(60) * STEPS / 2
        {
            idle += 1;
            let seed = random.next();
            // Later parents have got further.
            let parent = parents
                .iter()
                .rev()
                .nth(random.below(parents.len()).min(random.below(parents.len())))
                .filter(|_| random.below(5) != 0);
            world.replace(World::new(
                recipe.clone(),
                seed,
                parent
                    .map(|parent| vary(parent, &mut random))
                    .unwrap_or_default(),
            ));

            let attempt = |before: &mut _, mut after: Option<&mut _>, last_call, is_reported| {
                world.borrow_mut().rewind();
                Machine::reset(before, STEPS, BYTES, seed);
                if let Some(after) = &mut after {
                    Machine::reset(after, 8 * STEPS, 4 * BYTES, seed);
                }
                let (arguments, history, captured, pairing) = <_>::default();
                let mut trial = Trial {
                    subject,
                    before,
                    after,
                    is_quiet,
                    last_call,
                    may_end_at: None,
                    arguments,
                    history,
                    captured,
                    pairing,
                    is_reported,
                };
                let ending = trial.run(functions).err();
                (ending, trial.may_end_at, trial.arguments, trial.history)
            };
            let (alone, may_end_at, ..) = attempt(&mut before, None, None, false);
            steps += STEPS - before.steps_left + 50;
            let known = edges.len();
            edges.extend(before.trace.edges.iter().map(|&edge| (edge, false)));
            edges.insert((
                (u32::MAX, before.place().map_or(0, |place| place.1.id)),
                alone.is_none(),
            ));
            let mut parent = Parent {
                choices: world.borrow().choices.clone(),
                hints: Vec::new(),
            };
            // What the old code does after a call cannot excuse the new code before it, since the call need not return.
            let last_call = may_end_at.filter(|_| alone.is_some());
            let ending = if alone.is_none() || last_call.is_some() {
                attempt(&mut before, Some(&mut after), last_call, false).0
            } else {
                alone
            };
            let is_excused = subject.has_library_rewrites
                && (before.relied_on_library || after.relied_on_library);
            let reason = match ending {
                None => None,
                Some(Ending::Differs(_)) if is_excused => {
                    Some("a library call that LLVM may have rewritten".into())
                }
                Some(Ending::Differs(_)) => {
                    let (Some(Ending::Differs(difference)), _, arguments, history) =
                        attempt(&mut before, Some(&mut after), last_call, true)
                    else {
                        continue;
                    };
                    let difference = Some(report(
                        &difference,
                        functions,
                        [&before, &after],
                        &arguments,
                        history,
                    ));
                    return Finding {
                        difference,
                        obstacle: None,
                        blocks_run: blocks.len(),
                    };
                }
                Some(Ending::Inconclusive(Stop::Unknown(what))) => Some(what.into_owned()),
                Some(Ending::Inconclusive(_)) => Some("undefined behaviour in the old code".into()),
            };
            match reason {
                Some(reason) => *reasons.entry(reason).or_default() += 1,
                None => {
                    blocks.extend(
                        before
                            .trace
                            .edges
                            .iter()
                            .map(|edge| edge.1)
                            .chain([old.entry().id]),
                    );
                    edges.extend(before.trace.edges.iter().map(|&edge| (edge, true)));
                }
            }
            if edges.len() > known {
                parent.hints = hints(&before, &mut random);
                parents.push(parent);
                idle = 0;
            }
        }
        let obstacle = reasons
            .into_iter()
            .max_by_key(|reason| reason.1)
            .map(|reason| reason.0)
            .filter(|_| blocks.is_empty());
        Finding {
            difference: None,
            obstacle,
            blocks_run: blocks.len(),
        }
    }
}

/// The diagnostic, with the inputs, both outcomes and where they part.
fn report(
    difference: &Difference,
    functions: [&Function<'_>; 2],
    machines: [&Machine<'_>; 2],
    arguments: &[crate::interpret::value::Val],
    history: Vec<String>,
) -> Diagnostic {
    let ([old, new], [before, after]) = (functions, machines);
    let name = new.display(new.as_global());
    let mut error =
        Diagnostic::error(Code::Behavior, format!("{name} {}", difference.kind)).in_function(name);
    for (side, word) in [(1, "after"), (0, "before")] {
        let text = format!("{word}: {}", difference.outcomes[side]);
        let module = machines[side].module;
        let labelled = difference.places[side]
            .map(|(_, inst)| module.locate(error.clone().label(Site::Inst(inst), &text)));
        // Lines of two texts that have one name would be shown as neighbours.
        let is_clear = |labelled: &Diagnostic| match Vec::from_iter(
            labelled.labels().iter().filter_map(|label| label.span()),
        )[..]
        {
            [first, second] => first.source().name() != second.source().name(),
            _ => true,
        };
        let at = difference.places[side].and_then(|(function, inst)| {
            Some(format!(
                ", in `{}`",
                module.function(function)?.display_inst(inst)
            ))
        });
        error = labelled
            .filter(is_clear)
            .unwrap_or_else(|| error.note(text + &at.unwrap_or_default()));
    }
    let argument = |(parameter, value)| {
        let shape = crate::interpret::value::Shape::of(old, old.type_of(parameter)).ok()?;
        Some(format!(
            "{} = {}",
            old.display(parameter),
            before.show(&shape, value)
        ))
    };
    let world = before.world.borrow();
    let contents = world.inputs.iter().filter_map(|input| {
        let (id, offset, is_later) = input.place?;
        Some(format!(
            "{} = {}{}",
            before.show_spot(id, offset.into()),
            before.show_scalar(&input.shape, &input.value),
            if is_later { " (written by a call)" } else { "" }
        ))
    });
    let facts = [
        (
            "arguments",
            show::join(old.arguments().zip(arguments).filter_map(argument)),
        ),
        ("memory", show::join(contents)),
        ("unknown functions", show::join(history)),
    ];
    for (title, text) in facts.into_iter().filter(|fact| !fact.1.is_empty()) {
        error = error.note(format!("{title}: {text}"));
    }
    let paths = [(old, before), (new, after)].map(|(f, machine)| {
        [f.entry().id]
            .into_iter()
            .chain(machine.trace.edges.iter().map(|edge| edge.1))
            .map(|id| f.display(f.block_handle(id)))
            .collect::<Vec<_>>()
    });
    let common = paths[0]
        .iter()
        .zip(&paths[1])
        .take_while(|(a, b)| a == b)
        .count();
    let has_same_blocks = old.blocks().count() == new.blocks().count();
    let tail = |path: &[String]| {
        format!(
            "{}{}",
            if path.len() > 8 { "... -> " } else { "" },
            path[path.len().saturating_sub(8)..].join(" -> ")
        )
    };
    error = match (paths[0].get(common), paths[1].get(common)) {
        (None, None) if common == 1 => error,
        (None, None) => error.note(format!("both take the path {}", tail(&paths[0]))),
        (Some(first), Some(second)) if common > 0 && has_same_blocks => error.note(format!(
            "they part after {}: the old code goes to {first}, the new code to {second}",
            tail(&paths[0][..common])
        )),
        _ => error.note(format!(
            "the old code takes the path {}, the new code {}",
            tail(&paths[0]),
            tail(&paths[1])
        )),
    };
    error.help("the old code is well defined on this input, so the new code must do the same; follow both on it")
}
