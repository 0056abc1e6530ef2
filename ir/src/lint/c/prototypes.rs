//! Declarations of the C library's functions, held against their prototypes.

use crate::diagnostic::{Code, Diagnostic, Site};
use crate::semantics::libc::{CTarget, CType, Prototype, Rest};
use crate::{Function, Global, Inst, Type};

impl Prototype {
    /// Warns if `callee`, which has this prototype in C, is declared otherwise.
    pub fn check_declaration(
        &self,
        f: &Function<'_>,
        target: CTarget,
        call: Inst,
        callee: Global,
    ) -> Option<Diagnostic> {
        let difference = self.difference(f, target, f.global(callee).value_type())?;
        let name = f.display(callee);
        let spell = |&ty: &CType| f.display_type(target.lower(ty));
        let mut parameters = Vec::from_iter(self.parameters.iter().map(spell));
        if self.rest != Rest::Nothing {
            parameters.push("...".into());
        }
        let declaration = format!(
            "declare {} {name}({})",
            spell(&self.result),
            parameters.join(", ")
        );
        let message = format!("{name} is declared with the wrong type: {difference}");
        let mut warning = Diagnostic::warning(Code::LibcSignature, message)
            .label(Site::Global(callee), "")
            .label(Site::Operand(call, 0), "called here")
            .note("the linker goes by the name alone, so the C library's function reads other registers or bits than the call sets");
        if f.triple().is_none() {
            let bits = target.pointer_bits;
            warning = warning.note(format!(
                "the module names no target, so `size_t` is taken to have {bits} bits"
            ));
        }
        Some(warning.help(format!(
            "write `{declaration}`, or give a function of your own another name"
        )))
    }

    fn difference(&self, f: &Function<'_>, target: CTarget, declared: Type) -> Option<String> {
        let (result, parameters, is_variadic) = f.signature(declared)?;
        let contrast = |wanted, given| {
            format!(
                "{} in C, not {}",
                f.display_type(target.lower(wanted)),
                f.display_type(given)
            )
        };
        // A result may be ignored, and one that C does not give does no harm until it is used.
        if result != Type::VOID
            && self.result != CType::Void
            && !target.accepts(self.result, result)
        {
            return Some(format!("it returns {}", contrast(self.result, result)));
        }
        // `(...)` is how C declares a function without saying what it takes.
        if is_variadic && parameters.is_empty() {
            return None;
        }
        let mut pairs = self.parameters.iter().zip(parameters).enumerate();
        if let Some((index, (&wanted, &given))) =
            pairs.find(|&(_, (&wanted, &given))| !target.accepts(wanted, given))
        {
            return Some(format!(
                "parameter {} is {}",
                index + 1,
                contrast(wanted, given)
            ));
        }
        if self.rest != Rest::Nothing && !is_variadic {
            return Some("it is variadic in C".into());
        }
        (parameters.len() != self.parameters.len()).then(|| {
            let wanted = crate::lint::counted(self.parameters.len() as u64, "parameter");
            format!("it has {wanted} in C, not {}", parameters.len())
        })
    }
}
