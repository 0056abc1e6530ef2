//! Replacing a call by the body of its callee.
//!
//! ```text
//! head:                              head:
//!   %r = call @f(%x)                   (the callee's entry, with %x for its argument)
//!   (the rest)                         ...
//!                                    f.exit:
//!                                      %r = phi (what each `ret` gave)
//!                                      (the rest)
//! ```
//!
//! The copy is the easy part. `obstacles.rs` says when it would be wrong, `attributes.rs` prepares the caller,
//! `metadata.rs` gives the copy locations and scopes of its own, `prune.rs` simplifies it for its arguments, and
//! `unwinding.rs` sends its exceptions where those of the call went.

mod attributes;
mod metadata;
mod obstacles;
mod prune;
mod unwinding;

use irpipe_ir::{
    Attribute, AttributeKind, Block, Code, Diagnostic, Function, FunctionEditor, Inst,
    IntrinsicKind, Op, Opcode, Place, Result, TailKind, Type, Value, ValueMap,
};

use super::{
    InsertPoint, fixed_size, has_result, is_lifetime_marker, merge_into_predecessor, suffixed,
};
pub use obstacles::{can_inline, inlining_obstacle};

/// Replaces a call or an `invoke` of `callee` by a copy of its body, and returns the calls in that copy.
///
/// It is an error if there is an [obstacle](inlining_obstacle). The callee's fixed allocas join the caller's, `byval`
/// arguments are copied, exceptions go where the call's did, and a debugger still sees the callee's frame. Code that
/// constant arguments rule out is left out.
///
/// ```
/// use irpipe_ir::Module;
/// use irpipe_passes::utilities::inline_call;
///
/// let mut module: Module = "
///     define i32 @next(i32 %x) {
///       %y = add i32 %x, 1
///       ret i32 %y
///     }
///     define i32 @f(i32 %a) {
///       %b = call i32 @next(i32 %a)
///       ret i32 %b
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let call = f.instructions().next().unwrap();
/// let callee = f.module().function(f.called_global(call).unwrap()).unwrap();
/// inline_call(&mut f, call, &callee)?;
/// assert!(f.to_string().contains("%y.i = add i32 %a, 1\n  ret i32 %y.i"));
/// # Ok::<(), irpipe_ir::Diagnostic>(())
/// ```
#[track_caller]
pub fn inline_call(f: &mut FunctionEditor, call: Inst, callee: &Function) -> Result<Vec<Inst>> {
    inline_call_mapped(f, call, callee, &mut ValueMap::new())
}

/// As [`inline_call`]. Afterwards `map` says what became of each instruction and block of the callee; some of those
/// copies may have been simplified away or merged into others, and are then erased.
#[track_caller]
pub fn inline_call_mapped(
    f: &mut FunctionEditor,
    call: Inst,
    callee: &Function,
    map: &mut ValueMap,
) -> Result<Vec<Inst>> {
    if let Some(obstacle) = inlining_obstacle(f, call, callee) {
        let message = format!(
            "cannot inline {}: {obstacle}",
            f.display(callee.as_global())
        );
        let error = Diagnostic::error(Code::InvalidEdit, message)
            .label(irpipe_ir::Site::Inst(call), "called here");
        return Err(error
            .in_function(f.display(f.as_global()))
            .help("skip the calls that `can_inline` refuses"));
    }
    attributes::adopt_needs(f, callee)?;
    let mut slots = pass_arguments(f, call, callee, map)?;
    metadata::renew(f, call, callee, map)?;
    let mut blocks = f.copy_blocks_from(callee, &Vec::from_iter(callee.blocks()), ".i", map)?;
    prune::prune(f, &mut blocks)?;
    let mut body = InlinedBody { call, blocks };

    metadata::mend_locations(f, &body, callee)?;
    body.weaken_tail_calls(f, !slots.is_empty())?;
    slots.extend(body.hoist_allocas(f)?);
    body.bound_stack(f, &slots)?;
    unwinding::join_funclet(f, &body)?;
    let invokes = unwinding::forward_exceptions(f, &mut body)?;
    if !invokes.is_empty() {
        for original in callee
            .instructions()
            .filter(|&inst| callee.opcode(inst) == Opcode::Call)
        {
            if let Some(&invoke) = map.get(original).and_then(|copy| invokes.get(&copy)) {
                map.insert(original, invoke);
            }
        }
    }

    let calls = body
        .instructions(f)
        .into_iter()
        .filter(|&inst| f.opcode(inst).is_call())
        .collect();
    body.splice(f, callee)?;
    Ok(calls)
}

/// Enters the call's arguments in the map. One that is passed `byval` is copied first, and those slots are returned.
#[track_caller]
fn pass_arguments(
    f: &mut FunctionEditor,
    call: Inst,
    callee: &Function,
    map: &mut ValueMap,
) -> Result<Vec<Inst>> {
    let mut copies = Vec::new();
    for (position, parameter) in callee.arguments().enumerate() {
        let mut argument = f.operand(call, 1 + position);
        let attributes = callee.info().attributes(Place::Parameter(position));
        if let Some(ty) = attributes
            .get(AttributeKind::ByVal)
            .and_then(Attribute::as_type)
        {
            let slot = f.entry_alloca(ty, suffixed(callee, parameter, ".byval"))?;
            let alloca = slot.as_inst().expect("an alloca is an instruction");
            let promised = attributes
                .get(AttributeKind::Alignment)
                .and_then(Attribute::as_int);
            f.set_align(alloca, promised.max(f.preferred_align_of(ty)))?;
            let size = f.int(Type::I64, f.store_size(ty).unwrap_or(0) as i64);
            f.before(call).memcpy(slot, argument, size)?;
            copies.push(alloca);
            argument = slot;
        }
        map.insert(parameter, argument);
    }
    Ok(copies)
}

/// The copy of the callee, while it stands apart at the end of the caller.
struct InlinedBody {
    call: Inst,
    /// The copy of the entry block is first.
    blocks: Vec<Block>,
}

impl InlinedBody {
    fn instructions(&self, f: &Function) -> Vec<Inst> {
        /// Enough for most bodies that are worth inlining.
        const USUAL_LENGTH: usize = 64;
        let mut instructions = Vec::with_capacity(USUAL_LENGTH);
        for &block in &self.blocks {
            instructions.extend(f.instructions_in(block));
        }
        instructions
    }

    /// The `ret`s that come back to the caller. One after a `musttail` call leaves the caller too.
    fn returns(&self, f: &Function) -> Vec<Inst> {
        let follows_musttail = |ret| {
            let mut earlier =
                std::iter::successors(f.previous(ret), |&inst| f.previous(inst)).take(2);
            earlier.any(|inst| f.tail_kind(inst) == Some(TailKind::MustTail))
        };
        let terminators = self.blocks.iter().filter_map(|&block| f.terminator(block));
        terminators
            .filter(|&last| f.opcode(last) == Opcode::Ret && !follows_musttail(last))
            .collect()
    }

    /// `tail` promises that a call does not touch its function's allocas. The callee knew nothing of the caller's, so
    /// its promise holds only as far as the inlined call made one too.
    #[track_caller]
    fn weaken_tail_calls(&self, f: &mut FunctionEditor, has_copied_arguments: bool) -> Result<()> {
        let outer = f
            .tail_kind(self.call)
            .filter(|&kind| kind != TailKind::NoTail && !has_copied_arguments);
        for inst in self.instructions(f) {
            match (f.tail_kind(inst), outer) {
                (Some(TailKind::Tail), None) | (Some(TailKind::MustTail), _) => {
                    f.set_tail_kind(inst, outer)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Moves the callee's fixed allocas to the caller's entry block, and returns those that have no lifetime markers.
    #[track_caller]
    fn hoist_allocas(&self, f: &mut FunctionEditor) -> Result<Vec<Inst>> {
        let is_fixed = |&inst: &Inst| {
            fixed_size(f, inst).is_some() || f.flags(inst).contains(irpipe_ir::Flags::SWIFT_ERROR)
        };
        let mut allocas = Vec::from_iter(f.view().instructions_in(self.blocks[0]).filter(is_fixed));
        let mut top = InsertPoint::Top(f.entry()).builder(f);
        for &alloca in &allocas {
            top.move_here(alloca)?;
        }
        allocas.retain(|&alloca| {
            fixed_size(f, alloca).is_some_and(|size| size > 0)
                && !f.uses(alloca).any(|it| is_lifetime_marker(f, it.user()))
        });
        Ok(allocas)
    }

    /// The callee's stack was freed when it returned. Lifetime markers say so of the `slots`, and what it allocates
    /// as it runs is given back, so that a call in a loop does not use up the stack.
    #[track_caller]
    fn bound_stack(&self, f: &mut FunctionEditor, slots: &[Inst]) -> Result<()> {
        let returns = self.returns(f);
        for &slot in slots {
            // The copy of a `byval` argument is alive already.
            let is_filled_already = f
                .uses(slot)
                .any(|found| f.block_of(found.user()) == f.block_of(self.call));
            if is_filled_already {
                continue;
            }
            self.mark_lifetime(f, IntrinsicKind::LifetimeStart, slot, self.call)?;
            for &ret in &returns {
                self.mark_lifetime(f, IntrinsicKind::LifetimeEnd, slot, ret)?;
            }
        }
        if self
            .instructions(f)
            .into_iter()
            .any(|inst| f.opcode(inst) == Opcode::Alloca)
        {
            /// The first release in which these two intrinsics have the pointer's type in their names.
            const OVERLOADED_SINCE: u32 = 18;
            let pointer = Type::pointer(f.data_layout().alloca_address_space());
            let suffix = if f.release() < OVERLOADED_SINCE {
                String::new()
            } else {
                format!(".p{}", pointer.address_space().unwrap_or(0))
            };
            let save = f.declare_function(format!("llvm.stacksave{suffix}"), pointer, &[])?;
            let restore =
                f.declare_function(format!("llvm.stackrestore{suffix}"), Type::VOID, &[pointer])?;
            let saved = f.before(self.call).named("savedstack").call(save, &[])?;
            for ret in returns {
                f.before(ret).call(restore, &[saved])?;
            }
        }
        Ok(())
    }

    #[track_caller]
    fn mark_lifetime(
        &self,
        f: &mut FunctionEditor,
        kind: IntrinsicKind,
        slot: Inst,
        before: Inst,
    ) -> Result<()> {
        let pointer = f.type_of(slot);
        let marker = f.declare_intrinsic(kind, &[pointer])?;
        // Before LLVM 22 a marker takes the size too.
        let takes_size = f
            .signature(f.global(marker).value_type())
            .is_some_and(|(_, parameters, _)| parameters.len() == 2);
        let size = fixed_size(f, slot)
            .filter(|_| takes_size)
            .map(|size| f.int(Type::I64, size as i64));
        f.before(before)
            .call(
                marker,
                &Vec::from_iter(size.into_iter().chain([slot.into()])),
            )
            .map(drop)
    }

    /// Puts the body in the place of the call.
    #[track_caller]
    fn splice(self, f: &mut FunctionEditor, callee: &Function) -> Result<()> {
        let Self { call, ref blocks } = self;
        let returns = self.returns(f);
        let result_of = |f: &Function, ret| f.operands(ret).next();
        if let (&[only], &[ret], Opcode::Call) = (&blocks[..], &returns[..], f.opcode(call)) {
            // Straight-line code needs no new blocks, which would cost as much as the rest of the caller's block.
            f.before(call).move_code_here(only)?;
            let result = result_of(f, ret);
            replace_call(f, call, result)?;
            return f.erase_blocks(blocks);
        }

        let head = f.block_of(call);
        let exit = self.split_after_call(f, &[&**callee.name(), b".exit"].concat())?;
        let mut previous = head;
        for &block in blocks {
            f.move_block(block, Some(previous))?;
            previous = block;
        }
        let entries: Vec<(Value, Block)> = returns
            .iter()
            .filter_map(|&ret| Some((result_of(f, ret)?, f.block_of(ret))))
            .collect();
        let result = match entries[..] {
            [] => None,
            [(only, _)] => Some(only),
            _ => {
                let ty = f.type_of(call);
                Some(f.at_top(exit).phi(ty, &entries)?.into())
            }
        };
        for ret in returns {
            f.before(ret).br(exit)?;
            f.erase(ret)?;
        }

        let last = f.terminator(head).expect("the block was split");
        f.before(last).br(blocks[0])?;
        if last != call {
            f.erase(last)?;
        }
        replace_call(f, call, result)?;
        merge_into_predecessor(f, blocks[0])?;
        merge_into_predecessor(f, exit).map(drop)
    }

    /// Returns a new block in which the caller goes on. An `invoke` gives up its entries in the phis of its pad.
    #[track_caller]
    fn split_after_call(&self, f: &mut FunctionEditor, name: &[u8]) -> Result<Block> {
        let head = f.block_of(self.call);
        let Op::Invoke { unwind, .. } = f.op(self.call) else {
            return f.split_block(f.next(self.call).expect("a call ends no block"), name);
        };
        for phi in f.phis(unwind) {
            f.retain_incoming(phi, |_, from| from != head)?;
        }
        let exit = f.split_edge(self.call, 0, name)?;
        // A pad that nothing unwinds to any more cannot keep phis without entries.
        for phi in f.phis(unwind) {
            if f.incoming(phi).len() == 0 {
                let poison = f.poison(f.type_of(phi));
                f.replace_all(&[(phi, poison)])?;
            }
        }
        Ok(exit)
    }
}

/// Erases the call. Where the callee never returns, there is no result, and its users cannot be reached.
#[track_caller]
fn replace_call(f: &mut FunctionEditor, call: Inst, result: Option<Value>) -> Result<()> {
    if !has_result(f, call) {
        return f.erase(call);
    }
    // In unreachable code, a call may be given its own result and return that.
    let result = result
        .filter(|&result| result != call)
        .unwrap_or(f.poison(f.type_of(call)));
    f.replace_all(&[(call, result)])
}
