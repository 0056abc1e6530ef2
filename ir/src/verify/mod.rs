//! The verifier, with one file for each family of rules. `docs/verifier.md` says what is checked.
//!
//! It runs after every pass, so the success path is kept short. A body is walked once. What depends
//! only on something shared (a call's attributes, a callee, a metadata node, a scope's function) is
//! worked out on first need and kept in [`Facts`] until the module's interface changes. Everything
//! that explains a fault is cold, and may be slow.
//!
//! A rule is a function that returns its first fault with no label; the caller, who knows what was
//! being checked, points at it. Most rules are one [`require!`].

mod attachments;
mod attributes;
mod blocks;
mod body;
mod bundles;
mod calls;
mod convergence;
mod cycles;
mod debug;
mod dominance;
mod elements;
mod exceptions;
mod facts;
mod globals;
mod inline_asm;
mod instructions;
mod intrinsic;
mod module_metadata;
mod must_tail;
mod phis;
mod shapes;
mod string_attributes;
mod tbaa;

use crate::diagnostic::{Code, Diagnostic, Locator, Result, Severity, Site};
use crate::support::parallel;
use crate::{Function, Module, Set};

pub(crate) use facts::SharedFacts;

/// Makes a fault: `fault!(Code, "message", "help", name = value)`. The names are for the two format
/// strings.
macro_rules! fault {
    ($code:ident, $message:literal, $help:literal $(, $name:ident = $value:expr)* $(,)?) => {{
        $(let $name = $value;)*
        $crate::verify::new_fault($crate::Code::$code, format_args!($message), format_args!($help))
    }};
}

/// Returns a [`fault!`] as the error of the function.
macro_rules! fail {
    ($($fault:tt)*) => {
        return Err($crate::verify::fault!($($fault)*))
    };
}

/// [`fail!`] unless a condition holds, or a `let` pattern matches.
macro_rules! require {
    (let $pattern:pat = $value:expr, $($fault:tt)*) => {
        let $pattern = $value else { $crate::verify::fail!($($fault)*) };
    };
    ($condition:expr, $($fault:tt)*) => {
        if !$condition {
            $crate::verify::fail!($($fault)*)
        }
    };
}
use {fail, fault, require};

/// LLVM drops invalid debug info and goes on, so that alone is a warning.
#[cold]
#[inline(never)]
fn new_fault(
    code: Code,
    message: std::fmt::Arguments<'_>,
    help: std::fmt::Arguments<'_>,
) -> Diagnostic {
    let severity = if code == Code::DebugInfo {
        Severity::Warning
    } else {
        Severity::Error
    };
    Diagnostic::new(severity, code, message.to_string()).help(help.to_string())
}

/// Adds the fault of a rule, if it has one, with a label on `site`.
#[inline]
fn report(faults: &mut Vec<Diagnostic>, site: Site, outcome: Result<()>) {
    if let Err(fault) = outcome {
        faults.push(at(fault, site));
    }
}

/// Puts a label on `site`, unless the rule has pointed at something itself.
#[cold]
fn at(fault: Diagnostic, site: Site) -> Diagnostic {
    if fault.labels().is_empty() {
        fault.label(site, "")
    } else {
        fault
    }
}

fn check_alignment(bytes: u64) -> Result<()> {
    require!(
        bytes.is_power_of_two() && bytes <= crate::support::limits::MAX_ALIGNMENT,
        InvalidAttribute,
        "{bytes} is not a valid alignment",
        "give a power of two, up to 2^32"
    );
    Ok(())
}

impl Module {
    /// Every fault in the module: those of its interface, then those of each body in order.
    ///
    /// Invalid debug info is a warning, and all else an error. A large module is checked on all
    /// cores.
    ///
    /// ```
    /// use irpipe::{Code, Module};
    ///
    /// let module: Module = "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 2, 2\n  ret i32 %a\n}".parse()?;
    /// let faults = module.verify();
    /// assert_eq!(faults[0].code(), Code::Dominance);
    /// assert_eq!(faults[0].message(), "%b is used before it is computed");
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    pub fn verify(&self) -> Vec<Diagnostic> {
        let functions: Vec<_> = self.functions().collect();
        let mut faults = self.verify_interface();
        // A wrong declaration is one cause, however many functions call it.
        let mut declarations = Set::default();
        let is_new = |fault: &Diagnostic| {
            fault.code() != Code::IntrinsicSignature
                || declarations.insert(fault.message().to_owned())
        };
        let by_function = parallel::map(&functions, self.is_large(), |f| {
            f.body().prefetch();
            f.verify()
        });
        faults.extend(by_function.into_iter().flatten().filter(is_new));
        faults
    }

    /// The faults outside function bodies: in globals, module flags and metadata nodes.
    #[doc(hidden)]
    pub fn verify_interface(&self) -> Vec<Diagnostic> {
        let all = Vec::from_iter(self.globals());
        let check = |&global: &_| {
            let fault = globals::check(self, global)
                .and_then(|()| module_metadata::check_attached(self, global))
                .and_then(|()| debug::check_global(self, global))
                .err()?;
            let fault = at(fault, Site::Global(global));
            let is_function = self.global(global).kind() == crate::GlobalKind::Function;
            Some(if is_function {
                fault.in_function(self.display(global))
            } else {
                fault
            })
        };
        let mut faults: Vec<_> = parallel::map(&all, self.is_large(), check)
            .into_iter()
            .flatten()
            .collect();
        globals::check_alias_cycles(self, &mut faults);
        module_metadata::check_named(self, &mut faults);
        self.with_facts(|facts| debug::check_module(self, facts, &mut faults));
        faults.into_iter().map(|fault| self.locate(fault)).collect()
    }
}

impl Function<'_> {
    /// The faults in this body, with its debug locations and records, in the order of its
    /// instructions.
    pub fn verify(&self) -> Vec<Diagnostic> {
        let locator = Locator::new(self);
        self.with_facts(|facts| body::check(self, facts))
            .into_iter()
            .map(|fault| locator.locate_with_authors(fault))
            .collect()
    }
}
