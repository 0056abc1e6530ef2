//! The checks that the editor makes at each call, and what it says when one fails.

use super::FunctionEditor;
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::function::{Header, RowId};
use crate::model::handle::{Raw, Tag};
use crate::model::typing;
use crate::support::intern::lock;
use crate::{Function, Opcode, Type, Value};
use std::sync::atomic::Ordering;

impl Function<'_> {
    /// An error about this function, at the caller's line.
    #[cold]
    #[track_caller]
    pub(crate) fn refusal(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, message)
            .in_function(self.display(self.global))
            .called_here()
    }

    /// The error for a value that is not this function's or this module's.
    #[cold]
    #[track_caller]
    pub(crate) fn foreign_value(&self, value: Value) -> Diagnostic {
        let here = self.display(self.global);
        let noun = match value.raw.tag() {
            Tag::Inst => "value",
            Tag::Argument => "argument",
            Tag::Block => "block",
            _ => {
                return self
                    .check_module_value(value)
                    .err()
                    .unwrap_or(self.foreign("value"))
                    .in_function(here);
            }
        };
        let is_home =
            |global: &_| self.slot(*global).body_stamp.load(Ordering::Relaxed) == value.owner.0;
        let Some(home) = self.globals().find(is_home) else {
            return self
                .refusal(Code::ForeignValue, format!("this {noun} does not belong to {here}"))
                .note("it belongs to a function of another module, or was kept from an earlier pass")
                .help("keep handles no longer than one run of a pass, and use them only where they were made");
        };
        let (name, author) = match self.function(home) {
            Some(function) => (function.display(value), function.made_by(value)),
            None => match lock(&self.slot(home).new_values)
                .iter()
                .rfind(|made| made.value == value.raw)
            {
                Some(made) if !made.name.is_empty() => {
                    (crate::text::print::local_name(&made.name), made.author)
                }
                made => (format!("this {noun}"), made.and_then(|made| made.author)),
            },
        };
        let home = self.display(home);
        let mut error = self.refusal(
            Code::ForeignValue,
            format!("{name} belongs to {home}, but is used in {here}"),
        );
        if let Some(author) = author {
            error = error.note(format!("{name} was created {author}"));
        }
        if name
            .strip_prefix('%')
            .is_some_and(|bare| self.find(bare).is_some())
        {
            error = error.note(format!(
                "{here} has a {name} of its own, so a dump would look right"
            ));
        }
        error.help(match value.raw.tag() {
            Tag::Block => format!("a branch cannot leave its function; use a block of {here}"),
            _ => format!(
                "pass it to {here} as an argument or through memory; if it came from a table of variables, give each \
                 function a table of its own"
            ),
        })
    }
}

impl FunctionEditor<'_> {
    /// Checks that a value is this function's or this module's, and has not been erased.
    #[inline(always)]
    #[track_caller]
    pub(super) fn live(&self, value: impl Into<Value>) -> Result<Raw> {
        let value = value.into();
        if !self.owns(value) {
            return Err(self.foreign_value(value));
        }
        if self.is_erased(value) {
            return Err(self.erased_value(value));
        }
        if value.raw.tag() == Tag::Global {
            self.check_global(value.raw.payload())?;
        }
        Ok(value.raw)
    }

    #[cold]
    #[track_caller]
    fn erased_value(&self, value: Value) -> Diagnostic {
        let name = match value.as_inst() {
            Some(inst) if self.data(inst).header.is_record() => "this debug record".into(),
            Some(inst) if self.name_of(inst).is_empty() => format!("this `{}`", self.opcode(inst)),
            None if let Some(position) = value.as_argument() => {
                let message = format!(
                    "{} no longer has an argument at position {position}",
                    self.display(self.global)
                );
                return self
                    .refusal(Code::ErasedValue, message)
                    .help("ask `arguments` again after changing a function's type");
            }
            None if self.name_of(value).is_empty() => "this block".into(),
            _ => self.display(value),
        };
        let by = self
            .changed_by(value)
            .map(|author| format!(" {author}"))
            .unwrap_or_default();
        self.refusal(
            Code::ErasedValue,
            format!("{name} was erased, and cannot be used"),
        )
        .note(format!("it was erased{by}"))
        .help("use the value that replaced it, or skip what `is_erased` reports")
    }

    /// Refuses if an instruction that is not `exempt` uses the value. `verb` is what was to be done
    /// to it.
    #[inline]
    #[track_caller]
    pub(super) fn check_unused(
        &self,
        value: Raw,
        verb: &str,
        exempt: impl Fn(RowId) -> bool,
    ) -> Result<()> {
        let is_free =
            self.type_of_raw(value) == Type::VOID || self.body().uses().of(value).next().is_none();
        if is_free {
            Ok(())
        } else {
            self.check_users(value, verb, &exempt)
        }
    }

    #[track_caller]
    fn check_users(&self, value: Raw, verb: &str, exempt: &dyn Fn(RowId) -> bool) -> Result<()> {
        let mut uses = self
            .view()
            .uses(self.value(value))
            .filter(|found| !exempt(found.user().id));
        let Some(first) = uses.next() else {
            return Ok(());
        };
        let name = self.display(self.value(value));
        let user = first.user();
        let more = match uses.count() {
            0 => String::new(),
            1 => ", and has 1 more use".into(),
            count => format!(", and has {count} more uses"),
        };
        Err(self
            .refusal(
                Code::StillInUse,
                format!("cannot {verb} {name}, which is still in use"),
            )
            .label(
                Site::Operand(user, first.position()),
                format!("used here{more}"),
            )
            .note(format!("it is used by `{}`", self.display_inst(user)))
            .help(match value.tag() {
                Tag::Block => "send its edges elsewhere and remove its phi entries first",
                _ => "give its users another value with `replace`, or erase them first",
            }))
    }

    /// The result type of an instruction that is about to be made or changed.
    #[inline]
    #[track_caller]
    pub(super) fn check_types(&self, header: &Header, operands: &[Raw]) -> Result<Type> {
        let returns = if header.opcode == Opcode::Ret {
            self.return_type()
        } else {
            Type::VOID
        };
        match typing::result_type(
            self,
            header,
            operands,
            |at| self.type_of_raw(operands[at]),
            returns,
        ) {
            Ok(ty) => Ok(ty),
            Err(mismatch) => {
                let operand = mismatch.operand.map(|at| self.value(operands[at]));
                let mut error = mismatch
                    .diagnostic(header.opcode, |at| self.describe(self.value(operands[at])));
                if let Some(operand) = operand
                    && let Some(author) = self.made_by(operand)
                {
                    error = error.note(format!("{} was created {author}", self.describe(operand)));
                }
                Err(error.in_function(self.display(self.global)).called_here())
            }
        }
    }

    /// As `display`, but with words for an instruction that has no result.
    pub(super) fn describe(&self, value: Value) -> String {
        match value.as_inst() {
            Some(inst) if self.type_of(inst) == Type::VOID => {
                format!("`{}`", self.display_inst(inst))
            }
            _ => self.display(value),
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn check_same_type(&self, old: Raw, new: Raw) -> Result<()> {
        if self.type_of_raw(old) == self.type_of_raw(new) {
            Ok(())
        } else {
            self.other_type(old, new)
        }
    }

    #[track_caller]
    pub(super) fn check_has_type(&self, value: Raw, wanted: Type) -> Result<()> {
        let given = self.type_of_raw(value);
        if given == wanted {
            return Ok(());
        }
        let [given_name, wanted_name] = [given, wanted].map(|ty| self.display_type(ty));
        let message = format!(
            "{} is {given_name}, but must be {wanted_name}",
            self.describe(self.value(value))
        );
        Err(self
            .refusal(Code::TypeMismatch, message)
            .help(typing::conversion_help(self, given, wanted)))
    }

    #[cold]
    #[track_caller]
    fn other_type(&self, old: Raw, new: Raw) -> Result<()> {
        let wanted = self.type_of_raw(old);
        let given = self.type_of_raw(new);
        let [old, new] = [old, new].map(|raw| self.describe(self.value(raw)));
        let types = [given, wanted].map(|ty| self.display_type(ty));
        let message = format!(
            "{new} is {}, so it cannot take the place of {old}, which is {}",
            types[0], types[1]
        );
        Err(self
            .refusal(Code::TypeMismatch, message)
            .help(typing::conversion_help(self, given, wanted)))
    }

    #[inline]
    #[track_caller]
    pub(super) fn check_target(&self, target: Raw) -> Result<()> {
        if target.tag() != Tag::Block || target.block() != self.body().first_block {
            return Ok(());
        }
        let entry = self.display(self.entry());
        Err(self
            .refusal(
                Code::BranchToEntry,
                format!("{entry} is the entry block, and nothing may branch to it"),
            )
            .label(Site::Block(self.entry()), "the entry block")
            .help(format!(
                "start the loop in a block of its own, and let {entry} only branch there"
            )))
    }
}
