//! Exception handling: landing pads, and the funclets of Windows and WebAssembly.

use super::body::Context;
use super::{at, fail, require};
use crate::diagnostic::{Diagnostic, Result, Site};
use crate::{
    Block, Constant, Flags, Function, FunctionData, Inst, Map, Op, Opcode, Set, Type, TypeKind,
    Value,
};
use std::iter::successors;

/// `instructions` are the function's pads, and those that unwind or leave a pad.
pub(super) fn check(context: &Context<'_>, instructions: &[Inst], faults: &mut Vec<Diagnostic>) {
    let f = context.f;
    let needs_personality =
        |&&inst: &&Inst| f.opcode(inst).is_pad() || f.opcode(inst) == Opcode::Resume;
    if let (None, Some(&first)) = (
        f.info().data(FunctionData::Personality),
        instructions.iter().find(needs_personality),
    ) {
        let missing = || -> Result<()> {
            fail!(
                ExceptionHandling,
                "`{opcode}` is used, but the function has no personality",
                "name the language's personality routine after the parameters, as in `personality ptr @__gxx_personality_v0`",
                opcode = f.opcode(first)
            )
        };
        faults.extend(missing().err().map(|fault| at(fault, Site::Inst(first))));
    }
    let pads = instructions
        .iter()
        .filter(|&&inst| f.opcode(inst).is_pad())
        .map(|&pad| (f.block_of(pad), pad));
    let mut checker = Checker {
        context,
        f,
        pads: pads.collect(),
        exception: None,
        exits: Map::default(),
    };
    let sound = faults.len();
    for &inst in instructions {
        faults.extend(
            checker
                .instruction(inst)
                .err()
                .map(|fault| at(fault, Site::Inst(inst))),
        );
    }
    // The rules of nesting follow parents and unwind edges, which must first be known to be pads.
    let has_funclets = checker
        .pads
        .values()
        .any(|&pad| f.opcode(pad) != Opcode::LandingPad);
    if has_funclets && faults.len() == sound {
        let mut results = instructions.iter().map(|&inst| {
            checker
                .edge(inst)
                .map_err(|fault| at(fault, Site::Inst(inst)))
        });
        let first = results.find_map(Result::err);
        faults.extend(first.or_else(|| checker.siblings().err()));
    }
}

struct Checker<'a> {
    context: &'a Context<'a>,
    f: &'a Function<'a>,
    pads: Map<Block, Inst>,
    /// The type that the function's landing pads give and its resumes take.
    exception: Option<Type>,
    /// For each funclet, the pad that exceptions go to when they leave it; none for the caller.
    exits: Map<Inst, Option<Inst>>,
}

impl Checker<'_> {
    fn opcode_of(&self, value: Value) -> Option<Opcode> {
        value.as_inst().map(|inst| self.f.opcode(inst))
    }

    /// The pad that a funclet's pad, or the funclet that a `catchret` or `cleanupret` leaves, is nested in.
    fn parent(&self, inst: Inst) -> Option<Inst> {
        self.f
            .operands(inst)
            .next()?
            .as_inst()
            .filter(|&parent| self.f.opcode(parent).is_pad())
    }

    fn unwind_target(&self, inst: Inst) -> Option<Block> {
        match self.f.opcode(inst) {
            Opcode::Invoke | Opcode::CleanupRet => self.f.targets(inst).next_back(),
            Opcode::CatchSwitch if self.f.flags(inst).contains(Flags::UNWIND) => {
                self.f.targets(inst).next()
            }
            _ => None,
        }
    }

    fn instruction(&mut self, inst: Inst) -> Result<()> {
        let f = self.f;
        let opcode = self.f.opcode(inst);
        if let Some(target) = self.unwind_target(inst) {
            let pad = self.pads.get(&target).map(|&pad| f.opcode(pad));
            let (fits, wanted) = match opcode {
                Opcode::Invoke => (
                    pad.is_some_and(|pad| pad != Opcode::CatchPad),
                    "a `landingpad`",
                ),
                _ => (
                    matches!(pad, Some(Opcode::CatchSwitch | Opcode::CleanupPad)),
                    "a `catchswitch` or `cleanuppad`",
                ),
            };
            require!(
                fits,
                ExceptionHandling,
                "this `{opcode}` unwinds to {target}, which cannot receive its exception",
                "start {target} with {wanted}",
                target = f.display(target)
            );
        }
        let first = f.operands(inst).next();
        let within = first.and_then(|first| self.opcode_of(first));
        let is_nested = matches!(within, Some(Opcode::CatchPad | Opcode::CleanupPad))
            || first.is_some_and(|first| f.constant(first) == Some(Constant::Zero));
        let (fits, wanted) = match opcode {
            Opcode::CatchRet => (within == Some(Opcode::CatchPad), "a `catchpad`"),
            Opcode::CleanupRet => (within == Some(Opcode::CleanupPad), "a `cleanuppad`"),
            Opcode::CatchPad => (within == Some(Opcode::CatchSwitch), "its `catchswitch`"),
            Opcode::CatchSwitch | Opcode::CleanupPad => {
                (is_nested, "`none`, a `catchpad` or a `cleanuppad`")
            }
            _ => (true, ""),
        };
        require!(
            fits,
            ExceptionHandling,
            "this `{opcode}` names the wrong kind of pad",
            "name {wanted}"
        );
        match opcode {
            Opcode::Resume => self.exception_type(f.type_of(f.operand(inst, 0)))?,
            Opcode::LandingPad => {
                let is_clause = |clause| {
                    f.type_of(clause).is_pointer()
                        || matches!(f.type_kind(f.type_of(clause)), TypeKind::Array { .. })
                };
                require!(
                    f.operands(inst).all(is_clause)
                        && (first.is_some() || f.flags(inst).contains(Flags::CLEANUP)),
                    ExceptionHandling,
                    "the `landingpad` has no valid clause",
                    "add `cleanup`, `catch` with a pointer, or `filter` with an array"
                );
                self.exception_type(f.type_of(inst))?;
            }
            Opcode::CatchSwitch => {
                let mut handlers = f
                    .targets(inst)
                    .skip(self.unwind_target(inst).iter().len())
                    .peekable();
                let is_catch = |handler| {
                    self.pads
                        .get(&handler)
                        .is_some_and(|&pad| f.opcode(pad) == Opcode::CatchPad)
                };
                require!(
                    handlers.peek().is_some() && handlers.all(is_catch),
                    ExceptionHandling,
                    "the handlers of a `catchswitch` are not all `catchpad`s",
                    "list one or more blocks, and start each with a `catchpad`"
                );
            }
            _ => {}
        }
        if opcode.is_pad() {
            self.entrances(inst)
        } else {
            Ok(())
        }
    }

    fn exception_type(&mut self, ty: Type) -> Result<()> {
        let earlier = *self.exception.get_or_insert(ty);
        require!(
            earlier == ty,
            ExceptionHandling,
            "the exception is {ty} here, but {earlier} earlier in the function",
            "use one type for every `landingpad` and `resume`",
            ty = self.f.display_type(ty),
            earlier = self.f.display_type(earlier)
        );
        Ok(())
    }

    /// Only an exception may enter a pad's block.
    fn entrances(&self, pad: Inst) -> Result<()> {
        let f = self.f;
        let block = self.f.block_of(pad);
        let opcode = self.f.opcode(pad);
        require!(
            block != f.entry(),
            ExceptionHandling,
            "a `{opcode}` is in the entry block",
            "give it a block that an `invoke` unwinds to"
        );
        for branch in self
            .context
            .tree()
            .cfg()
            .predecessors(block)
            .filter_map(|from| f.terminator(from))
        {
            let is_unwinding = match f.op(branch) {
                _ if opcode == Opcode::CatchPad => self.parent(pad) == Some(branch),
                Op::Invoke { normal, .. } => normal != block,
                _ => matches!(f.opcode(branch), Opcode::CleanupRet | Opcode::CatchSwitch),
            };
            let entered = || -> Result<()> {
                require!(
                    is_unwinding,
                    ExceptionHandling,
                    "{from} goes to {block} without an exception, but {block} starts with a `{opcode}`",
                    "split {block} after the `{opcode}`, and go to the second part",
                    from = f.display(f.block_of(branch)),
                    block = f.display(block)
                );
                Ok(())
            };
            entered().map_err(|fault| {
                fault
                    .label(Site::Inst(branch), "")
                    .label(Site::Inst(pad), "only an exception may arrive here")
            })?;
        }
        Ok(())
    }

    /// An unwind edge leaves some funclets, enters exactly one pad, and agrees with the other edges that leave them.
    fn edge(&mut self, inst: Inst) -> Result<()> {
        let f = self.f;
        let opcode = self.f.opcode(inst);
        let target = self
            .unwind_target(inst)
            .and_then(|block| self.pads.get(&block).copied());
        let innermost = match opcode {
            Opcode::Invoke => f
                .bundles(inst)
                .find(|bundle| bundle.0 == "funclet" && !bundle.1.is_empty())
                .and_then(|bundle| f.operand(inst, bundle.1.start).as_inst()),
            Opcode::CleanupRet => self.parent(inst),
            // One that unwinds to the caller may stand in any funclet, as it has no way to say that it never unwinds.
            Opcode::CatchSwitch if target.is_none() => return self.leave(inst, None),
            Opcode::CatchSwitch => Some(inst),
            _ => return Ok(()),
        };
        if target.is_some_and(|target| f.opcode(target) == Opcode::LandingPad) {
            return Ok(());
        }
        let outer = target.and_then(|target| self.parent(target));
        require!(
            opcode != Opcode::CleanupRet || target.is_none() || innermost != outer,
            ExceptionHandling,
            "a `cleanupret` unwinds to a pad inside its own cleanup",
            "unwind to a pad outside it"
        );
        let mut left = Set::default();
        let mut current = innermost;
        while current != outer {
            require!(
                let Some(pad) = current.filter(|&pad| Some(pad) != target && left.insert(pad)),
                ExceptionHandling, "this `{opcode}` unwinds to a pad that is not a sibling of a funclet that it is in",
                "check the `within` of the target, and the \"funclet\" bundle of an `invoke`"
            );
            // An earlier edge to the same place has been followed from here outwards.
            let is_known = f.opcode(pad) != Opcode::CatchSwitch && self.exits.contains_key(&pad);
            self.leave(pad, target)?;
            if is_known {
                break;
            }
            current = self.parent(pad);
        }
        Ok(())
    }

    fn leave(&mut self, funclet: Inst, target: Option<Inst>) -> Result<()> {
        require!(
            *self.exits.entry(funclet).or_insert(target) == target,
            ExceptionHandling,
            "exceptions leave {funclet} for two different places",
            "give every unwind edge out of it the same target",
            funclet = self.f.display(funclet)
        );
        Ok(())
    }

    /// Pads are not nested in themselves, and do not pass an exception round in a circle.
    fn siblings(&self) -> Result<()> {
        let funclets = self
            .pads
            .values()
            .copied()
            .filter(|&pad| self.f.opcode(pad) != Opcode::LandingPad);
        let nested = first_cycle(funclets.clone(), |pad| self.parent(pad));
        let Some(pad) = nested.or_else(|| first_cycle(funclets, |pad| *self.exits.get(&pad)?))
        else {
            return Ok(());
        };
        let circular = || -> Result<()> {
            fail!(
                ExceptionHandling,
                "{pad} is nested in itself, or comes to handle its own exceptions",
                "make the pads and their unwind edges lead outwards",
                pad = self.f.display(pad)
            )
        };
        circular().map_err(|fault| at(fault, Site::Inst(pad)))
    }
}

/// A member of a cycle, where each item leads to at most one other.
pub(super) fn first_cycle<T: Copy + Eq + std::hash::Hash>(
    starts: impl Iterator<Item = T>,
    next: impl Fn(T) -> Option<T>,
) -> Option<T> {
    let mut seen = Set::default();
    starts.into_iter().find_map(|start| {
        let earlier = seen.len();
        let repeated = successors(Some(start), |&item| next(item)).find(|&item| !seen.insert(item));
        repeated.filter(|item| seen.get_index_of(item) >= Some(earlier))
    })
}
