//! What a front end is told about the function that it builds, beyond the errors of single calls.

use super::FunctionEditor;
use crate::diagnostic::{Diagnostic, Result};
use crate::{Inst, lint};

impl FunctionEditor<'_> {
    /// Lints a new `getelementptr`, so that a front end can hear of a mistake before it builds on
    /// it.
    pub(super) fn lint_new_gep(&mut self, gep: Inst) {
        const MOST: usize = 20;
        if self.is_new && self.warnings.len() < MOST {
            let warning = lint::leading_zero(self, gep);
            let locator = crate::diagnostic::Locator::new(self.view());
            let warning = warning.map(|warning| locator.locate_with_authors(warning));
            self.warnings.extend(warning);
        }
    }

    /// The first warnings that builder calls have raised as they were made.
    /// [`finish`](Self::finish) returns them again, with those that need the whole function.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Ends the editing, and checks what no single call could: that every block has a terminator,
    /// that phis match their edges, that definitions dominate their uses, and the rest of
    /// [`verify`](crate::Function::verify).
    ///
    /// It returns the warnings, lints included, or else the first error with the rest as its
    /// [`others`](Diagnostic::others). Each names the lines of Rust that built what it points at.
    /// The body joins the module either way, so that it can be printed.
    ///
    /// ```
    /// use irpipe::{Code, Module, Type};
    ///
    /// let module = Module::new();
    /// let mut f = module.define(module.declare_function("main", Type::VOID, &[])?)?;
    /// let (entry, done) = (f.add_block("entry"), f.add_block("done"));
    /// f.at_end(entry).br(done)?;
    /// let error = f.finish().unwrap_err();
    /// assert_eq!((error.code(), error.message()), (Code::MissingTerminator, "%done is empty"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    pub fn finish(self) -> Result<Vec<Diagnostic>> {
        let mut warnings = Diagnostic::first_error(self.view().verify())?;
        warnings.extend(self.view().lint_body());
        Ok(warnings)
    }
}
