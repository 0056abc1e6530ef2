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
//! The copy is the easy part. [`Inlining::new`] lists what could make it wrong, and
//! [`Inlining::apply`] what must be done to it, with a file for each kind of step.

mod bundles;
mod metadata;
mod obstacles;
mod prune;
mod splice;
mod stack;
mod strict_floats;
mod unwinding;

use irpipe_ir::semantics::{self, Obstacle};
use irpipe_ir::{
    AttributeKind, Block, Code, Diagnostic, Function, FunctionData, FunctionEditor, GlobalText,
    Inst, Opcode, Paths, Place, Result, Site, TailKind, Value, ValueMap,
};

/// Whether [`inline_call`] can inline this call, and the callee allows it.
///
/// This is false also where the call or the callee is `noinline`, which is a wish and no obstacle.
pub fn can_inline(caller: &Function, call: Inst, callee: &Function) -> bool {
    !caller.call_has(call, Place::Function, AttributeKind::NoInline)
        && Inlining::new(caller, call, callee).is_ok()
}

/// Replaces a call or an `invoke` of `callee` by a copy of its body, and returns the calls in that
/// copy.
///
/// It is an error if there is an [obstacle](Inlining::new). The callee's fixed allocas join the
/// caller's, `byval` arguments are copied, exceptions go where the call's did, and a debugger still
/// sees the callee's frame. Code that constant arguments rule out is left out.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::inline_call;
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
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn inline_call(f: &mut FunctionEditor, call: Inst, callee: &Function) -> Result<Vec<Inst>> {
    let inlining = Inlining::new(f, call, callee).map_err(|obstacle| {
        let message = format!(
            "cannot inline {}: {obstacle}",
            f.display(callee.as_global())
        );
        Diagnostic::error(Code::InvalidEdit, message)
            .label(Site::Inst(call), "called here")
            .in_function(f.display(f.as_global()))
            .help("skip the calls that `can_inline` refuses")
    })?;
    Ok(inlining
        .apply(f)?
        .into_iter()
        .map(|(_, copy)| copy)
        .collect())
}

/// A call that can be inlined. This is [`inline_call`] in two steps, for a pass that wants to say
/// why a call stays, or to know where each new call came from.
///
/// Both steps cost as much as the part of the callee that the call can reach.
pub struct Inlining<'a> {
    call: Inst,
    callee: &'a Function<'a>,
    paths: Paths,
}

impl<'a> Inlining<'a> {
    /// The error says why inlining would be wrong, as a clause: "the linker may replace it".
    ///
    /// Anything about the two functions that irpipe does not know to be harmless is such a reason.
    /// For a call or a callee that is `alwaysinline`, only what cannot be done at all is.
    pub fn new(
        caller: &Function,
        call: Inst,
        callee: &'a Function<'a>,
    ) -> Result<Self, &'static str> {
        let is_demanded = caller.call_has(call, Place::Function, AttributeKind::AlwaysInline);
        let clear = |obstacle| match obstacle {
            None => Ok(()),
            Some(Obstacle::Doubt(_)) if is_demanded => Ok(()),
            Some(Obstacle::Doubt(reason) | Obstacle::Firm(reason)) => Err(reason),
        };
        clear(obstacles::in_call(caller, call, callee))?;
        clear(semantics::obstacle_in_interface(caller, call, callee))?;

        let is_known = |&(position, argument): &(usize, Value)| {
            argument.is_constant()
                && !caller.call_has(call, Place::Parameter(position), AttributeKind::ByVal)
        };
        let arguments = caller.call_arguments(call).take(callee.arguments().len());
        let known = arguments.enumerate().filter(is_known);
        let paths = Paths::new(
            callee,
            known.map(|(position, it)| (callee.argument(position), it)),
        );
        let inlining = Self {
            call,
            callee,
            paths,
        };
        clear(obstacles::in_blocks(caller, call, callee, &inlining.paths))?;
        clear(semantics::obstacle_in_code(caller, callee, inlining.code()))?;
        Ok(inlining)
    }

    /// The instructions of the callee that this call can reach.
    pub fn code(&self) -> impl Iterator<Item = Inst> {
        self.paths
            .blocks()
            .flat_map(|block| self.callee.instructions_in(block))
    }

    /// Inlines the call, in the function that was given to [`new`](Self::new). Returns each call of
    /// the callee that is now in the caller, with its copy.
    ///
    /// The handle of the block that held the call may come to stand for the code before it, or
    /// after.
    #[track_caller]
    pub fn apply(self, f: &mut FunctionEditor) -> Result<Vec<(Inst, Inst)>> {
        let Self { call, callee, .. } = self;
        adopt_needs(f, callee)?;
        let mut map = ValueMap::new();
        let mut copies = Vec::new();
        for (position, parameter) in callee.arguments().enumerate() {
            let argument = stack::pass_argument(f, call, callee, position, &mut copies)?;
            map.insert(parameter, argument);
        }
        metadata::renew(f, &self, &mut map)?;
        let mut blocks = f.copy_paths(callee, &self.paths, ".i", &mut map)?;
        prune::prune(f, &mut blocks)?;
        let mut body = InlinedBody { call, blocks };

        metadata::mend(f, &body, callee)?;
        bundles::prepend_deopt_state(f, &body)?;
        bundles::pass_convergence_token(f, &body)?;
        stack::forward_variadic_arguments(f, &body, callee.arguments().len())?;
        stack::weaken_tail_calls(f, &body)?;
        stack::hoist_allocas(f, &body)?;
        stack::end_copies(f, &body, &copies)?;
        stack::free_dynamic_allocas(f, &body)?;
        if is_strict(f) && !is_strict(callee) {
            let code = body.instructions(f);
            strict_floats::constrain(f, code)?;
        }
        unwinding::join_funclet(f, &body)?;
        let invokes = unwinding::forward_exceptions(f, &mut body)?;
        splice::splice(f, &body, callee)?;

        let with_copy = |original| {
            let copy = map.get(original)?.as_inst()?;
            let copy = invokes.get(&copy).copied().unwrap_or(copy);
            (!f.is_erased(copy)).then_some((original, copy))
        };
        let calls = self.code().filter(|&inst| callee.opcode(inst).is_call());
        Ok(calls.filter_map(with_copy).collect())
    }
}

fn is_strict(f: &Function) -> bool {
    f.info()
        .attributes(Place::Function)
        .has(AttributeKind::StrictFP)
}

/// Gives the caller what the callee's code relies on, and takes away the licences that only it had.
#[track_caller]
fn adopt_needs(f: &mut FunctionEditor, callee: &Function) -> Result<()> {
    let (ours, theirs) = (f.info(), callee.info());
    if let [None, Some(personality)] = [ours, theirs].map(|it| it.data(FunctionData::Personality)) {
        f.set_personality(personality)?;
    }
    if let [None, Some(collector)] = [ours, theirs].map(|it| it.text(GlobalText::Gc)) {
        f.set_collector(collector)?;
    }
    if is_strict(callee) && !is_strict(f) {
        let code = f.instructions().collect();
        strict_floats::constrain(f, code)?;
    }
    let [ours, theirs] = [ours, theirs].map(|it| it.attributes(Place::Function));
    let merged = semantics::attributes_after_inlining(ours, theirs);
    if merged == *ours {
        return Ok(());
    }
    f.set_attributes(Place::Function, merged)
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
}
