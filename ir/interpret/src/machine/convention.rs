//! How a call must agree with its callee. Where they differ, the two look for a value in different
//! registers or on different parts of the stack, and the program does not do what its text
//! suggests.

use irpipe_ir::internal::{self, CallSite};
use irpipe_ir::{AttributeKind, Function, GlobalInfo, Place, Type};

use super::{Call, Machine};
use crate::semantics::PASSING_ATTRIBUTES;
use crate::{Result, undefined};

impl Machine<'_> {
    /// Holds a call against the function that it has reached, which this machine is about to run.
    pub(super) fn check_convention(
        &self,
        site: &CallSite,
        call: &Call,
        callee: &Function<'_>,
    ) -> Result<()> {
        let info = callee.info();
        if site.function_type != info.value_type() {
            check_types(call, callee)?;
            self.check_variadic(site, info, self.is_variadic(info.value_type()))?;
        }
        let parameters = (0..callee.arguments().len()).map(Place::Parameter);
        let result = (call.result != Type::VOID).then_some(Place::Result);
        for place in parameters.chain(result) {
            let given = site.attributes.get(place);
            let wanted = info.attributes(place);
            let differs = |kind: &AttributeKind| given.has(*kind) != wanted.has(*kind);
            if let Some(kind) = PASSING_ATTRIBUTES.into_iter().find(differs) {
                return Err(undefined(disagreement(info, place, kind)));
            }
        }
        Ok(())
    }

    fn is_variadic(&self, function_type: Type) -> bool {
        self.module
            .signature(function_type)
            .is_some_and(|signature| signature.2)
    }

    /// Holds a call of a function like `printf` against that being variadic.
    pub(crate) fn require_variadic(&self, call: &Call) -> Result<()> {
        let f = self.function();
        match (internal::call_site(&f, call.at.inst), call.function) {
            (Some(site), Some(callee)) => {
                self.check_variadic(site, self.module.global(callee), true)
            }
            _ => Ok(()),
        }
    }

    fn check_variadic(
        &self,
        site: &CallSite,
        callee: &GlobalInfo,
        is_variadic: bool,
    ) -> Result<()> {
        let name = callee.name();
        match (self.is_variadic(site.function_type), is_variadic) {
            (false, true) => Err(undefined(format!(
                "@{name} is variadic, and the call does not give a type with `...`"
            ))),
            (true, false) if !self.is_call_without_prototype(site) => Err(undefined(format!(
                "the call gives a type with `...`, and @{name} is not variadic"
            ))),
            _ => Ok(()),
        }
    }

    /// On x86-64, clang calls a C function that has no prototype as a variadic one whose arguments
    /// are all named.
    fn is_call_without_prototype(&self, site: &CallSite) -> bool {
        let names_all =
            |(_, named, _): (_, &[Type], _)| named.len() == site.argument_count as usize;
        self.module
            .triple()
            .is_some_and(|triple| triple.starts_with(b"x86_64"))
            && self
                .module
                .signature(site.function_type)
                .is_some_and(names_all)
    }
}

fn disagreement(callee: &GlobalInfo, place: Place, kind: AttributeKind) -> String {
    let name = callee.name();
    let subject = match place {
        Place::Parameter(position) => format!("argument {}", position + 1),
        _ => "the result".into(),
    };
    if callee.attributes(place).has(kind) {
        format!("@{name} has `{kind}` on {subject}, and the call does not")
    } else {
        format!("the call has `{kind}` on {subject}, and @{name} does not")
    }
}

/// Old C passes more arguments than a function has, and ignores results. Other mismatches are
/// undefined.
fn check_types(call: &Call, callee: &Function<'_>) -> Result<()> {
    let wanted = callee
        .arguments()
        .map(|parameter| callee.type_of(parameter));
    let given = call
        .arguments
        .iter()
        .map(|argument| argument.ty)
        .take(wanted.len());
    if !given.eq(wanted) || call.result != callee.return_type() && call.result != Type::VOID {
        return Err(undefined(format!(
            "@{} is called with other types than it has",
            callee.name()
        )));
    }
    Ok(())
}
