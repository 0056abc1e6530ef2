//! Lints: warnings about IR that LLVM accepts, but that is almost surely not what was meant.
//!
//! A lint must stay silent on the output of correct compilers, optimised or not, so each one asks
//! for proof and skips code that cannot run. [`Context`] holds what they share. Lints take any IR,
//! valid or not.

mod access;
mod address;
mod allocas;
mod bounds;
mod c;
mod calls;
mod context;
mod control;
mod flow;
mod globals;
mod indices;
mod layout;
mod noalias;
mod results;
mod setjmp;
mod slots;
mod trial;
mod uninitialized;
mod values;

use crate::diagnostic::{Code, Diagnostic, Locator};
use crate::support::parallel;
use crate::{Function, Inst, Module, Opcode, Set};
use context::Context;

pub(crate) use bounds::leading_zero;

impl Module {
    /// The warnings of every lint: those on globals, then those of each function in order. Invalid
    /// debug info is [`verify`](Self::verify)'s.
    ///
    /// ```
    /// use irpipe::{Code, Module};
    ///
    /// let module: Module = "define void @f() {\n  %p = alloca i8\n  store i32 0, ptr %p\n  ret void\n}".parse()?;
    /// assert!(module.verify().is_empty());
    /// assert_eq!(module.lint()[0].code(), Code::OutOfBounds);
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    pub fn lint(&self) -> Vec<Diagnostic> {
        let functions: Vec<_> = self.functions().collect();
        let shared = trial::Shared::among(functions.len());
        let by_function =
            parallel::map(&functions, self.is_large(), |f| f.lint_with(Some(&shared)));
        let mut warnings = globals::check(self);
        warnings.extend(by_function.into_iter().flatten());

        // A missing target or a wrong declaration is one cause, however many functions it touches.
        let mut causes = Set::default();
        warnings.retain(|warning| match warning.code() {
            Code::UnknownTarget => causes.insert(String::new()),
            Code::LibcSignature | Code::StructAbi => causes.insert(warning.message().to_owned()),
            _ => true,
        });
        warnings
    }
}

impl Function<'_> {
    /// The warnings of every lint for this body, in the order of its instructions. The module's
    /// first function also answers for the global variables, so that linting each function misses
    /// only what takes a look at its callers.
    pub fn lint(&self) -> Vec<Diagnostic> {
        let mut earlier = (0..self.global.id).rev();
        let mut warnings = if earlier.any(|id| self.globals.slot(id).has_body()) {
            Vec::new()
        } else {
            globals::check(self.module)
        };
        warnings.extend(self.lint_body());
        warnings
    }

    pub(crate) fn lint_body(&self) -> Vec<Diagnostic> {
        self.lint_with(None)
    }

    fn lint_with(&self, shared: Option<&trial::Shared>) -> Vec<Diagnostic> {
        let context = Context::new(self, shared);
        let mut warnings = Vec::from_iter(globals::unnamed_function(self));
        for block in self.blocks() {
            if !context.can_run(block) {
                warnings.extend(control::after_terminator(&context, block));
                continue;
            }
            for inst in self.instructions_in(block) {
                warnings.extend(check_instruction(&context, inst));
            }
        }
        if let Some(warning) = layout::check_body(self) {
            // These two were worked out from the very offsets that are in doubt.
            warnings.retain(|other| !matches!(other.code(), Code::OutOfBounds | Code::Misaligned));
            warnings.insert(0, warning);
        }
        let locator = Locator::new(self);
        warnings
            .into_iter()
            .map(|warning| locator.locate_with_authors(warning))
            .collect()
    }
}

fn check_instruction(context: &Context<'_>, inst: Inst) -> Option<Diagnostic> {
    if context.slots.is_plain_access(inst) {
        return None;
    }
    let counts = |warning: &Diagnostic| {
        // An index that is written out is wrong whichever path leads to it.
        let is_about_bounds = matches!(warning.code(), Code::OutOfBounds | Code::GepLeadingZero);
        is_about_bounds || context.is_meant_to_run(context.f.block_of(inst))
    };
    mistake(context, inst).or_else(|| hazard(context, inst).filter(counts))
}

/// What no correct compiler writes, on any path.
fn mistake(context: &Context<'_>, inst: Inst) -> Option<Diagnostic> {
    match context.f.opcode(inst) {
        Opcode::Alloca => allocas::outside_entry(context, inst),
        Opcode::GetElementPtr => {
            leading_zero(context.f, inst).or_else(|| indices::sign_extended(context, inst))
        }
        Opcode::Call | Opcode::Invoke => calls::check(context, inst)
            .or_else(|| c::check_call(context, inst))
            .or_else(|| allocas::given_to_tail_call(context, inst))
            .or_else(|| results::slot_is_argument(context, inst))
            .or_else(|| setjmp::check(context, inst)),
        Opcode::Ret => noalias::check(context, inst),
        _ => None,
    }
}

/// What is undefined if it runs. Correct compilers leave such code on paths that are never taken.
fn hazard(context: &Context<'_>, inst: Inst) -> Option<Diagnostic> {
    use Opcode::*;
    match context.f.opcode(inst) {
        Load => access::check(context, inst).or_else(|| uninitialized::check(context, inst)),
        Store | AtomicRmw | CmpXchg | VaArg => access::check(context, inst),
        Call | Invoke => access::check(context, inst)
            .or_else(|| access::jump_target(context, inst))
            .or_else(|| access::overlap(context, inst))
            .or_else(|| {
                context
                    .has_undefined
                    .then(|| values::undefined_argument(context, inst))?
            }),
        Shl | LShr | AShr => values::shift_amount(context, inst),
        UDiv | SDiv | URem | SRem => values::divisor(context, inst),
        Sub | Xor if context.has_undefined => values::undef_with_itself(context.f, inst),
        ExtractElement | InsertElement => values::lane_index(context, inst),
        Br | Switch if context.has_undefined => values::undefined_condition(context, inst),
        IndirectBr => {
            access::jump_target(context, inst).or_else(|| control::no_destination(context.f, inst))
        }
        Ret => allocas::returned(context, inst).or_else(|| control::noreturn(context.f, inst)),
        Unreachable => control::always_unreachable(context, inst),
        _ => None,
    }
}

/// "1 byte" or "8 bytes".
fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
