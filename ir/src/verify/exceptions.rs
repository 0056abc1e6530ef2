//! Exception handling: landing pads, and the funclets of Windows and WebAssembly.
//!
//! A *pad* is the first instruction of a block that an exception enters. A *funclet* is the code
//! under a `catchpad` or `cleanuppad`, and names the funclet that it is `within`, so funclets form
//! a tree. Each instruction is checked by itself first. If all pass, the unwind edges are held
//! against that tree.

use super::body::Context;
use super::cycles::first_cycle;
use super::{fault, report, require};
use crate::diagnostic::{Diagnostic, Result, Site};
use crate::{
    Block, Constant, Flags, Function, FunctionData, Inst, Map, Op, Opcode, Set, Type, TypeKind,
    Value,
};

/// `instructions` are the function's pads, and those that unwind or leave a pad.
pub(super) fn check(context: &Context<'_>, instructions: &[Inst], faults: &mut Vec<Diagnostic>) {
    let f = context.f;
    let needs_personality =
        |&&inst: &&Inst| f.opcode(inst).is_pad() || f.opcode(inst) == Opcode::Resume;
    if let Some(&first) = instructions.iter().find(needs_personality) {
        report(faults, Site::Inst(first), check_personality(f, first));
    }

    let pads = instructions
        .iter()
        .copied()
        .filter(|&inst| f.opcode(inst).is_pad());
    let mut checker = PadChecker {
        context,
        f,
        pads: pads.map(|pad| (f.block_of(pad), pad)).collect(),
        exception: None,
        exits: Map::default(),
    };
    let earlier_faults = faults.len();
    for &inst in instructions {
        report(faults, Site::Inst(inst), checker.check_instruction(inst));
    }
    // The rules of nesting follow parents and unwind edges, which must first be known to be pads.
    if faults.len() == earlier_faults && checker.funclet_pads().next().is_some() {
        faults.extend(checker.check_nesting(instructions).err());
    }
}

fn check_personality(f: &Function<'_>, inst: Inst) -> Result<()> {
    require!(
        f.info().data(FunctionData::Personality).is_some(),
        ExceptionHandling,
        "`{opcode}` is used, but the function has no personality",
        "name the language's personality routine after the parameters, as in `personality ptr @__gxx_personality_v0`",
        opcode = f.opcode(inst)
    );
    Ok(())
}

struct PadChecker<'a> {
    context: &'a Context<'a>,
    f: &'a Function<'a>,
    /// The pad of each block that has one.
    pads: Map<Block, Inst>,
    /// The type that the function's landing pads give and its resumes take.
    exception: Option<Type>,
    /// For each funclet, the pad that exceptions go to when they leave it; none for the caller.
    exits: Map<Inst, Option<Inst>>,
}

impl PadChecker<'_> {
    fn pad_opcode(&self, block: Block) -> Option<Opcode> {
        self.pads.get(&block).map(|&pad| self.f.opcode(pad))
    }

    fn funclet_pads(&self) -> impl Iterator<Item = Inst> {
        self.pads
            .values()
            .copied()
            .filter(|&pad| self.f.opcode(pad) != Opcode::LandingPad)
    }

    /// The pad that a funclet's pad, or the funclet that a `catchret` or `cleanupret` leaves, is
    /// nested in.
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

    fn check_instruction(&mut self, inst: Inst) -> Result<()> {
        let f = self.f;
        self.check_unwind_target(inst)?;
        self.check_named_pad(inst)?;
        match f.opcode(inst) {
            Opcode::Resume => self.check_exception_type(f.type_of(f.operand(inst, 0)))?,
            Opcode::LandingPad => {
                self.check_clauses(inst)?;
                self.check_exception_type(f.type_of(inst))?;
            }
            Opcode::CatchSwitch => self.check_handlers(inst)?,
            _ => {}
        }
        if f.opcode(inst).is_pad() {
            self.check_entrances(inst)?;
        }
        Ok(())
    }

    fn check_unwind_target(&self, inst: Inst) -> Result<()> {
        let Some(target) = self.unwind_target(inst) else {
            return Ok(());
        };
        let opcode = self.f.opcode(inst);
        let pad = self.pad_opcode(target);
        let is_funclet_entry = matches!(pad, Some(Opcode::CatchSwitch | Opcode::CleanupPad));
        let (fits, wanted) = match opcode {
            Opcode::Invoke => (
                is_funclet_entry || pad == Some(Opcode::LandingPad),
                "a `landingpad`",
            ),
            _ => (is_funclet_entry, "a `catchswitch` or `cleanuppad`"),
        };
        require!(
            fits,
            ExceptionHandling,
            "this `{opcode}` unwinds to {target}, which cannot receive its exception",
            "start {target} with {wanted}",
            target = self.f.display(target)
        );
        Ok(())
    }

    /// Checks the operand after `from` or `within`.
    fn check_named_pad(&self, inst: Inst) -> Result<()> {
        let f = self.f;
        let opcode = f.opcode(inst);
        let operand = f.operands(inst).next();
        let named = operand.and_then(Value::as_inst).map(|pad| f.opcode(pad));
        let (fits, wanted) = match opcode {
            Opcode::CatchRet => (named == Some(Opcode::CatchPad), "a `catchpad`"),
            Opcode::CleanupRet => (named == Some(Opcode::CleanupPad), "a `cleanuppad`"),
            Opcode::CatchPad => (named == Some(Opcode::CatchSwitch), "its `catchswitch`"),
            Opcode::CatchSwitch | Opcode::CleanupPad => {
                let is_outermost =
                    operand.is_some_and(|token| f.constant(token) == Some(Constant::Zero));
                let is_nested = matches!(named, Some(Opcode::CatchPad | Opcode::CleanupPad));
                (
                    is_outermost || is_nested,
                    "`none`, a `catchpad` or a `cleanuppad`",
                )
            }
            _ => return Ok(()),
        };
        require!(
            fits,
            ExceptionHandling,
            "this `{opcode}` names the wrong kind of pad",
            "name {wanted}"
        );
        Ok(())
    }

    fn check_clauses(&self, pad: Inst) -> Result<()> {
        let f = self.f;
        let is_clause =
            |ty: Type| ty.is_pointer() || matches!(f.type_kind(ty), TypeKind::Array { .. });
        let does_anything = f.operands(pad).len() > 0 || f.flags(pad).contains(Flags::CLEANUP);
        require!(
            does_anything && f.operands(pad).all(|clause| is_clause(f.type_of(clause))),
            ExceptionHandling,
            "the `landingpad` has no valid clause",
            "add `cleanup`, `catch` with a pointer, or `filter` with an array"
        );
        Ok(())
    }

    fn check_handlers(&self, switch: Inst) -> Result<()> {
        // The block that it unwinds to, if there is one, is its first target.
        let mut handlers = self
            .f
            .targets(switch)
            .skip(self.unwind_target(switch).is_some().into())
            .peekable();
        require!(
            handlers.peek().is_some()
                && handlers.all(|handler| self.pad_opcode(handler) == Some(Opcode::CatchPad)),
            ExceptionHandling,
            "the handlers of a `catchswitch` are not all `catchpad`s",
            "list one or more blocks, and start each with a `catchpad`"
        );
        Ok(())
    }

    fn check_exception_type(&mut self, ty: Type) -> Result<()> {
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
    fn check_entrances(&self, pad: Inst) -> Result<()> {
        let f = self.f;
        let block = self.f.block_of(pad);
        let opcode = self.f.opcode(pad);
        require!(
            block != f.entry(),
            ExceptionHandling,
            "a `{opcode}` is in the entry block",
            "give it a block that an `invoke` unwinds to"
        );
        let predecessors = self.context.tree().cfg().predecessors(block);
        for branch in predecessors.filter_map(|from| f.terminator(from)) {
            let is_unwinding = match f.op(branch) {
                _ if opcode == Opcode::CatchPad => self.parent(pad) == Some(branch),
                Op::Invoke { normal, .. } => normal != block,
                _ => matches!(f.opcode(branch), Opcode::CleanupRet | Opcode::CatchSwitch),
            };
            if !is_unwinding {
                let fault = fault!(
                    ExceptionHandling,
                    "{from} goes to {block} without an exception, but {block} starts with a `{opcode}`",
                    "split {block} after the `{opcode}`, and go to the second part",
                    from = f.display(f.block_of(branch)),
                    block = f.display(block)
                );
                return Err(fault
                    .label(Site::Inst(branch), "")
                    .label(Site::Inst(pad), "only an exception may arrive here"));
            }
        }
        Ok(())
    }

    /// Returns the first fault only, since one wrong parent makes many edges wrong.
    fn check_nesting(&mut self, instructions: &[Inst]) -> Result<()> {
        for &inst in instructions {
            self.check_edge(inst)
                .map_err(|fault| fault.label(Site::Inst(inst), ""))?;
        }
        self.check_cycles()
    }

    /// An unwind edge leaves some funclets, enters exactly one pad, and agrees with the other edges
    /// that leave them.
    fn check_edge(&mut self, inst: Inst) -> Result<()> {
        let f = self.f;
        let opcode = self.f.opcode(inst);
        let target = self
            .unwind_target(inst)
            .and_then(|block| self.pads.get(&block).copied());
        let innermost = match opcode {
            Opcode::Invoke => funclet_of_call(f, inst),
            Opcode::CleanupRet => self.parent(inst),
            // One that unwinds to the caller may stand in any funclet, as it has no way to say that
            // it never unwinds.
            Opcode::CatchSwitch if target.is_none() => return self.record_exit(inst, None),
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
            self.record_exit(pad, target)?;
            if is_known {
                break;
            }
            current = self.parent(pad);
        }
        Ok(())
    }

    fn record_exit(&mut self, funclet: Inst, target: Option<Inst>) -> Result<()> {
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
    fn check_cycles(&self) -> Result<()> {
        let by_parent = first_cycle(self.funclet_pads(), |pad| self.parent(pad));
        let by_unwinding = || first_cycle(self.funclet_pads(), |pad| *self.exits.get(&pad)?);
        let Some(pad) = by_parent.or_else(by_unwinding) else {
            return Ok(());
        };
        let fault = fault!(
            ExceptionHandling,
            "{pad} is nested in itself, or comes to handle its own exceptions",
            "make the pads and their unwind edges lead outwards",
            pad = self.f.display(pad)
        );
        Err(fault.label(Site::Inst(pad), ""))
    }
}

/// The pad that a call's "funclet" bundle names.
fn funclet_of_call(f: &Function<'_>, call: Inst) -> Option<Inst> {
    let (_, operands) = f
        .bundles(call)
        .find(|(tag, operands)| *tag == "funclet" && !operands.is_empty())?;
    f.operand(call, operands.start).as_inst()
}
