//! The one walk over a function body, and the rules about the shape of its blocks.

use super::debug::BodyDebugInfo;
use super::dominance::{Reading, UndominatedUses};
use super::facts::Facts;
use super::phis::PhiChecker;
use super::shapes::{self, Shape, Shapes};
use super::{at, attachments, calls, exceptions, instructions};
use crate::analysis::DominatorTree;
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::function::{Attachments, Body, InstData, NONE};
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::MetadataId;
use crate::{Block, Flags, Function, Inst, Metadata, Opcode, Type};

/// What the rules for one body share.
pub(super) struct Context<'a> {
    pub f: &'a Function<'a>,
    pub body: &'a Body,
    pub facts: &'a Facts,
    pub returns: Type,
    /// The function's `!dbg`.
    pub subprogram: Option<Metadata>,
}

impl Context<'_> {
    #[inline(always)]
    pub fn type_of(&self, operand: Raw) -> Type {
        let module = self.f.module;
        if operand.is_local() {
            module.ty(self.body.local_type(operand))
        } else {
            module.type_of_raw(operand)
        }
    }

    #[inline]
    pub fn tree(&self) -> &DominatorTree {
        self.f.dominator_tree()
    }
}

struct Walk<'a> {
    context: &'a Context<'a>,
    faults: Vec<Diagnostic>,
    /// Without a terminator in every block there is no telling what the edges were meant to be.
    has_edges: bool,
    /// Whether the walk has passed each instruction, which orders those of one block.
    passed: Vec<bool>,
    undominated: UndominatedUses,
    phis: PhiChecker,
    debug: BodyDebugInfo,
    /// Pads, and the instructions that unwind or leave one.
    exceptional: Vec<Inst>,
}

pub(super) fn check(f: &Function<'_>) -> Vec<Diagnostic> {
    let body = f.body();
    let facts = f.facts();
    let subprogram = f.info().attachment("dbg");
    let context = Context {
        f,
        body,
        facts: &facts,
        returns: f.return_type(),
        subprogram,
    };
    let faults = missing_terminators(f);
    let mut walk = Walk {
        context: &context,
        has_edges: faults.is_empty(),
        faults,
        passed: vec![false; f.instruction_capacity()],
        undominated: UndominatedUses::default(),
        phis: PhiChecker::default(),
        debug: BodyDebugInfo::default(),
        exceptional: Vec::new(),
    };
    Shapes::with(&facts, |shapes| walk.blocks(shapes));
    let Walk {
        mut faults,
        undominated,
        debug,
        exceptional,
        has_edges,
        ..
    } = walk;
    undominated.explain(&context, &mut faults);
    debug.finish(&mut faults);
    faults.extend(instructions::check_arguments(f).err());
    if body
        .addresses
        .values()
        .any(|&block| block == body.first_block)
    {
        let fault = Diagnostic::error(
            Code::BranchToEntry,
            "a `blockaddress` is taken of the entry block",
        );
        faults.push(
            fault
                .label(Site::Block(f.entry()), "the entry block")
                .help("take the address of a later block"),
        );
    }
    if has_edges && !exceptional.is_empty() {
        exceptions::check(&context, &exceptional, &mut faults);
    }
    faults.sort_by_key(
        |fault| match fault.labels().first().map(|label| label.site()) {
            Some(&(Site::Inst(inst) | Site::Operand(inst, _))) => body.positions()[inst.index()],
            _ => 0,
        },
    );
    faults
}

fn missing_terminators(f: &Function<'_>) -> Vec<Diagnostic> {
    if f.body().first_block == NONE {
        let fault = Diagnostic::error(
            Code::MissingTerminator,
            format!("{} is defined, but has no blocks", f.display(f.global)),
        );
        return vec![
            fault
                .label(Site::Global(f.global), "")
                .help("add an entry block, or only declare the function"),
        ];
    }
    let is_closed = |last| {
        f.body()
            .rows_back_from(last)
            .next()
            .is_some_and(|row| row.1.header.opcode.is_terminator())
    };
    let open = f
        .body()
        .block_rows()
        .filter(|row| !is_closed(row.1.last))
        .map(|row| f.block_handle(row.0));
    // The terminator that each block lost last.
    let lost = std::cell::LazyCell::new(|| {
        let all = (0..f.instruction_capacity() as u32).map(|id| f.inst_handle(id));
        let erased =
            all.filter(|&inst| f.is_erased(inst) && f.data(inst).header.opcode.is_terminator());
        crate::Map::from_iter(erased.map(|inst| (f.data(inst).block, inst)))
    });
    open.map(|block| {
        let name = f.display(block);
        let fault = match f.instructions_in(block).last() {
            Some(last) => {
                Diagnostic::error(Code::MissingTerminator, format!("{name} has no terminator"))
                    .label(Site::Inst(last), "the block ends here")
                    .label(Site::Block(block), "")
            }
            None => Diagnostic::error(Code::MissingTerminator, format!("{name} is empty"))
                .label(Site::Block(block), ""),
        };
        let erasure = lost.get(&block.id).and_then(|&inst| {
            Some(format!(
                "its `{}` was erased {}",
                f.data(inst).header.opcode,
                f.changed_by(inst)?
            ))
        });
        let fault = erasure.into_iter().fold(fault, Diagnostic::note);
        let help = format!(
            "end {name} with `br`, `ret` or `unreachable`; a block never falls through to the next"
        );
        fault
            .llvm("Basic Block does not have terminator!")
            .help(help)
    })
    .collect()
}

impl Walk<'_> {
    #[inline]
    fn report(&mut self, inst: Inst, result: Result<()>) {
        if let Err(fault) = result {
            self.faults.push(at(fault, Site::Inst(inst)));
        }
    }

    /// The walk spends its time here, so all that most instructions do not need is out of line.
    #[inline(never)]
    fn blocks(&mut self, shapes: &mut Shapes) {
        let Context { f, body, .. } = *self.context;
        for (id, block) in body.block_rows() {
            self.block(f.block_handle(id), block.first, shapes);
        }
    }

    #[inline(always)]
    fn block(&mut self, block: Block, first: u32, shapes: &mut Shapes) {
        let Context { f, body, .. } = *self.context;
        let rows = body.arena.instructions();
        let all_operands = body.arena.operands();
        let is_entry = block.id == body.first_block;
        // The first instruction that is not a phi.
        let is_opener =
            |data: &InstData| data.header.opcode != Opcode::Phi && !data.header.is_record();
        let mut id = first;
        let opener = body
            .rows_from(first)
            .find(|row| is_opener(row.1))
            .map_or(NONE, |row| row.0);
        while let Some(data) = rows.get(id as usize) {
            let inst = f.inst_handle(id);
            let opcode = data.header.opcode;
            if !is_opener(data) {
                self.phi_or_record(inst, data, opener, shapes);
                id = data.next;
                continue;
            }
            let operands =
                &all_operands[data.first_operand as usize..][..data.operand_count as usize];
            let mut words = Shape::NO_OPERANDS;
            for (position, &operand) in operands.iter().enumerate() {
                let word = if operand.tag() == Tag::Inst {
                    let definition = &rows[operand.payload() as usize];
                    let is_plainly_there = match definition.block == block.id {
                        true => self.passed[operand.payload() as usize],
                        false => {
                            !is_entry
                                && definition.block == body.first_block
                                && !matches!(
                                    definition.header.opcode,
                                    Opcode::Invoke | Opcode::CallBr
                                )
                        }
                    };
                    if !is_plainly_there {
                        self.distant_use(inst, position, operand, block);
                    }
                    definition.header.ty.0
                } else {
                    shapes::word_for(body, opcode, operand)
                };
                words = words << 32 | u128::from(word);
            }
            let mut has_shape = operands.len() <= shapes::OPERANDS;
            if opcode == Opcode::Ret {
                words = words << 32 | u128::from(self.context.returns.id.0);
            } else if self.context.subprogram.is_some() && opcode.is_call() {
                // Whether such a call may lack a location depends on the callee's body.
                has_shape &= body.attachments_of(data).0 != MetadataId::NULL;
            }
            shapes.check(has_shape.then(|| Shape::new(&data.header, words)), || {
                self.alone(inst, data, operands)
            });
            if opcode.is_terminator() || opcode.is_pad() {
                self.boundary(inst, data, operands, opener);
            }
            if data.attachments != Attachments::default() {
                self.attachments(inst, data, shapes);
            }
            self.passed[id as usize] = true;
            id = data.next;
        }
    }

    /// A use in `block`, or for a phi at its end, that takes the dominator tree to judge.
    #[inline(never)]
    fn distant_use(&mut self, user: Inst, position: usize, definition: Raw, block: Block) {
        if self.has_edges {
            let definition = self.context.f.inst_handle(definition.payload());
            let reading = Reading {
                user,
                position,
                block,
            };
            self.undominated.check(self.context, definition, reading);
        }
    }

    #[inline(never)]
    fn phi_or_record(&mut self, inst: Inst, data: &InstData, opener: u32, shapes: &mut Shapes) {
        let Context { f, body, .. } = *self.context;
        if data.header.is_record() {
            let result = self.debug.record(
                self.context,
                inst,
                data,
                body.operands_of(data),
                body.attachments_of(data).0,
            );
            return self.report(inst, result);
        }
        let is_late = self.passed.get(opener as usize) == Some(&true);
        self.phi(
            inst,
            data,
            f.block_handle(data.block),
            if is_late { opener } else { NONE },
        );
        self.attachments(inst, data, shapes);
        self.passed[inst.index()] = true;
    }

    #[inline(always)]
    fn attachments(&mut self, inst: Inst, data: &InstData, shapes: &mut Shapes) {
        let (context, opcode, (location, attached)) = (
            self.context,
            data.header.opcode,
            self.context.body.attachments_of(data),
        );
        self.debug.location(context, inst, location);
        for &attachment in attached {
            let operands = context.body.operands_of(data);
            let ty = if opcode == Opcode::Store {
                context.type_of(operands[0]).id
            } else {
                data.header.ty
            };
            // A profile has a weight for each target, and the operands of a `callbr` do not tell how many those are.
            let shape = (opcode != Opcode::CallBr)
                .then(|| Shape::of_attachment(opcode, ty, operands.len(), attachment));
            shapes.check(shape, || self.attachment(inst, attachment));
        }
    }

    /// Checks an instruction apart from its place. Returns whether that shows all of the same shape to be valid.
    #[inline(never)]
    fn alone(&mut self, inst: Inst, data: &InstData, operands: &[Raw]) -> bool {
        let context = self.context;
        let earlier = self.faults.len();
        let is_call = data.header.opcode.is_call();
        self.report(inst, instructions::check(context, inst, data, operands));
        let is_typed = self.faults.len() == earlier;
        let mut speaks_for_all = !data.header.flags.contains(Flags::SWIFT_ERROR);
        for (position, &operand) in operands.iter().enumerate().skip(is_call.into()) {
            if matches!(operand.tag(), Tag::Global | Tag::Constant) {
                self.report(
                    inst,
                    instructions::check_constant_operand(context, inst, position, operand),
                );
            }
        }
        if is_typed && is_call {
            self.report(
                inst,
                calls::check(context, inst, data, operands)
                    .map(|is_plain| speaks_for_all = is_plain),
            );
        }
        speaks_for_all && self.faults.len() == earlier
    }

    /// Returns whether it is valid.
    #[inline(never)]
    fn attachment(&mut self, inst: Inst, [name, node]: [u32; 2]) -> bool {
        let result = attachments::check(
            self.context,
            inst,
            name,
            self.context
                .f
                .metadata_handle(crate::model::metadata::MetadataId(node)),
        );
        let is_valid = result.is_ok();
        self.report(inst, result);
        is_valid
    }

    fn phi(&mut self, phi: Inst, data: &InstData, block: Block, opener: u32) {
        let f = self.context.f;
        let operands = self.context.body.operands_of(data);
        self.report(phi, instructions::check(self.context, phi, data, operands));
        if opener != NONE {
            let name = f.display(phi);
            let other = f.inst_handle(opener);
            let fault = Diagnostic::error(
                Code::PhiPosition,
                format!("the phi {name} is not at the top of {}", f.display(block)),
            );
            self.faults.push(
                fault
                    .label(Site::Inst(phi), "a phi")
                    .label(Site::Inst(other), "this is no phi, and stands above it")
                    .llvm("PHI nodes not grouped at top of basic block!")
                    .help(format!(
                        "move {} below the last phi of the block",
                        f.mention(other)
                    )),
            );
        }
        if !self.has_edges {
            return;
        }
        if let Err(fault) = self.phis.check(self.context, phi, block, operands) {
            return self.faults.push(fault);
        }
        for (entry, &[value, from]) in operands.as_chunks().0.iter().enumerate() {
            match value.tag() {
                Tag::Inst => {
                    self.distant_use(phi, 2 * entry, value, f.block_handle(from.payload()))
                }
                Tag::Global | Tag::Constant => {
                    let result =
                        instructions::check_constant_operand(self.context, phi, 2 * entry, value);
                    self.report(phi, result);
                }
                _ => {}
            }
        }
    }

    /// A terminator must be last and keep clear of the entry, and a pad must be first.
    #[inline(always)]
    fn boundary(&mut self, inst: Inst, data: &InstData, operands: &[Raw], opener: u32) {
        let f = self.context.f;
        let opcode = data.header.opcode;
        let entry = Raw::new(Tag::Block, self.context.body.first_block);
        for (position, &operand) in operands.iter().enumerate() {
            if operand == entry && opcode.is_terminator() {
                self.faults.push(branch_to_entry(f, inst, position));
            }
        }
        if opcode.is_terminator() && data.next != NONE {
            self.faults.push(after_terminator(f, inst));
        }
        if opcode.is_pad() && opener != inst.id {
            self.faults.push(late_pad(f, inst, f.inst_handle(opener)));
        }
        if opcode.is_pad()
            || matches!(
                opcode,
                Opcode::Invoke | Opcode::Resume | Opcode::CatchRet | Opcode::CleanupRet
            )
        {
            self.exceptional.push(inst);
        }
    }
}

#[cold]
fn branch_to_entry(f: &Function<'_>, branch: Inst, position: usize) -> Diagnostic {
    let entry = f.display(f.entry());
    let from = f.display(f.block_of(branch));
    Diagnostic::error(
        Code::BranchToEntry,
        format!("{from} branches to {entry}, which is the entry block"),
    )
    .label(Site::Operand(branch, position), "")
    .label(
        Site::Block(f.entry()),
        "a function's first block runs once, and has no predecessors",
    )
    .llvm("Entry block to function must not have predecessors!")
    .help(format!(
        "add a new first block that only branches to {entry}, and keep the allocas there"
    ))
}

#[cold]
fn after_terminator(f: &Function<'_>, inst: Inst) -> Diagnostic {
    let message = format!(
        "{} goes on after its `{}`",
        f.display(f.block_of(inst)),
        f.opcode(inst)
    );
    Diagnostic::error(Code::AfterTerminator, message)
        .label(Site::Inst(inst), "this ends the block")
        .llvm("Terminator found in the middle of a basic block!")
        .help("erase it or what follows it, or split the block")
}

#[cold]
fn late_pad(f: &Function<'_>, pad: Inst, other: Inst) -> Diagnostic {
    let name = f.display(pad);
    let block = f.display(f.block_of(pad));
    Diagnostic::error(
        Code::PadPosition,
        format!("the `{}` {name} is not first in {block}", f.opcode(pad)),
    )
    .label(Site::Inst(pad), "only phis may stand above this")
    .label(Site::Inst(other), "but this does")
    .llvm("LandingPadInst not the first non-PHI instruction in the block.")
    .help(format!("move {} below {name}", f.mention(other)))
}
