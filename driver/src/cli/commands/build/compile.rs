//! Carries out one compilation of clang's with the passes in the middle.

use std::path::Path;

use irpipe_ir::{AttributeKind, Attributes, Flags, GlobalText, Module, Opcode};

use super::clang::{Step, severity};
use super::halves::Halves;
use super::runner::{Captured, Runner};
use super::{Halt, Outcome, Passes, read, sarif, side_files};
use crate::external::optnone;
use crate::os::{SUCCESS, UsageError, output};

/// The section of a fat object that holds its bitcode.
const FAT_SECTION: &str = ".llvm.lto";

pub(super) struct Compilation<'a> {
    pub passes: &'a Passes<'a>,
    pub runner: &'a Runner<'a>,
    pub scratch: &'a Path,
}

/// How a run of clang ended, and its stderr.
struct Answer {
    outcome: Outcome<()>,
    stderr: String,
}

impl Answer {
    fn diagnostics(&self) -> Vec<String> {
        let lines = self.stderr.lines().filter(|line| severity(line).is_some());
        let as_text = lines.map(str::to_owned);
        as_text.chain(sarif::messages(&self.stderr)).collect()
    }

    fn show(self) -> Outcome<()> {
        output::tell(&self.stderr);
        self.outcome
    }
}

/// Whether clang gives a function with these attributes `optnone` at `-O0`.
fn is_due_optnone(attributes: &Attributes) -> bool {
    attributes.has(AttributeKind::NoInline) && !attributes.has(AttributeKind::MinSize)
}

/// Under `-ffp-contract=fast` the back end fuses this too, by a setting of the language.
fn has_unflagged_arithmetic(module: &Module) -> bool {
    module.functions().any(|f| {
        f.instructions().any(|inst| {
            matches!(f.opcode(inst), Opcode::FAdd | Opcode::FSub | Opcode::FMul)
                && !f.flags(inst).contains(Flags::CONTRACT)
        })
    })
}

impl Compilation<'_> {
    pub fn run(&self, halves: &Halves) -> Outcome<()> {
        output::protect(halves.source());
        let embedded = self.scratch.join("embedded.bc");
        let mut bitcode = None;
        if let Some(for_lto) = halves.of_embedded_bitcode(&embedded) {
            let answer = self.compile(&for_lto, None)?;
            // Its warnings are about to come again.
            if answer.outcome.is_err() {
                return answer.show();
            }
            bitcode = Some(read(&embedded)?);
        }
        self.compile(halves, bitcode)?.show()?;
        Ok(side_files::join(halves)?)
    }

    fn compile(&self, halves: &Halves, embedded: Option<Vec<u8>>) -> Outcome<Answer> {
        let first_half = halves.first();
        // clang loads for the second half while the first runs.
        self.runner.start_early(first_half.program.as_ref());
        let mut first = self.ask(&first_half)?;
        // The writer of bitcode assembles a module's assembly, with no search path for `.incbin`.
        if first.outcome.is_err() && first.stderr.contains("<inline asm>") {
            first = self.ask(&halves.first_as_text())?;
        }
        if first.outcome.is_err() {
            return Ok(first);
        }
        let module = self.scratch.join("second.bc");
        let halves = &match self.transform(halves, embedded, &module) {
            Ok(halves) => halves,
            Err(halt) => {
                first.show()?;
                return Err(halt);
            }
        };
        let mut second = self.ask(&halves.second(&module)?)?;
        if !second.diagnostics().is_empty()
            && let Some(answer) = self.with_source_at_hand(halves, &module, &second)?
        {
            return Ok(answer);
        }
        second.stderr = sarif::join(&first.stderr, &second.stderr);
        Ok(second)
    }

    /// Runs the passes on what the first half has written, and returns the halves that suit the
    /// result.
    fn transform<'h>(
        &self,
        halves: &Halves<'h>,
        embedded: Option<Vec<u8>>,
        result: &Path,
    ) -> Outcome<Halves<'h>> {
        let source = halves.source();
        let origin = if source == "-" {
            Path::new("<stdin>")
        } else {
            source
        };
        let mut unit = self.passes.load(origin, &halves.first_output())?;
        let due = optnone::functions_where(unit.module(), is_due_optnone);
        self.passes.run(&mut unit)?;
        if halves.withholds_optnone() {
            optnone::mark(unit.module(), &due).map_err(UsageError::from)?;
        }
        if let Some(bitcode) = embedded {
            replace_embedded(unit.module(), &bitcode).map_err(UsageError::from)?;
        }
        self.passes.store(&unit, result)?;
        if halves.line.has("-ffp-contract=fast") && has_unflagged_arithmetic(unit.module()) {
            return Ok(halves.with_language());
        }
        Ok(halves.clone())
    }

    /// The second half cannot see the source, so its messages have no place and heed no pragma. If
    /// it says the same without the passes, the compilation in one piece says it properly.
    fn with_source_at_hand(
        &self,
        halves: &Halves,
        module: &Path,
        second: &Answer,
    ) -> Outcome<Option<Answer>> {
        let source = halves.source();
        let can_be_read_again = source == "-" || halves.locate(source).is_file();
        if !can_be_read_again {
            return Ok(None);
        }
        let trial = halves.for_messages();
        let without_passes = self.ask(&trial.second(&halves.first_output())?)?;
        let mut answer = None;
        if without_passes.diagnostics() == second.diagnostics() {
            answer = Some(self.ask(&trial.whole())?);
        }
        let is_accepted = answer.as_ref().is_some_and(|it| it.outcome.is_ok());
        let last = match second.outcome {
            // The trials have written the side files anew, such as the split debug info.
            Ok(()) => trial,
            // A pragma has turned off the warning that failed the second half.
            Err(_) if is_accepted => halves.silenced(),
            Err(_) => return Ok(answer),
        };
        let last = self.ask(&last.second(module)?)?;
        Ok(if last.outcome.is_ok() {
            answer
        } else {
            Some(last)
        })
    }

    fn ask(&self, step: &Step) -> Result<Answer, UsageError> {
        let Captured { status, stderr } = self.runner.ask(step)?;
        let outcome = match status {
            Ok(SUCCESS) => Ok(()),
            Ok(status) => Err(Halt::Status(status)),
            Err(error) => Err(error.into()),
        };
        Ok(Answer { outcome, stderr })
    }
}

/// Puts bitcode that has been through the passes in the place of that which the optimiser embedded.
fn replace_embedded(module: &mut Module, bitcode: &[u8]) -> irpipe_ir::Result<()> {
    let is_embedded = |global: &_| {
        let section = module.global(*global).text(GlobalText::Section);
        section.is_some_and(|section| section == FAT_SECTION)
    };
    let Some(global) = module.globals().find(is_embedded) else {
        return Ok(());
    };
    let content = module.bytes(bitcode);
    let ty = module.type_of(content);
    module.update_global(global, |info| {
        info.set_value_type(ty).set_initializer(Some(content));
    })
}
