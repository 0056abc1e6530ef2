//! The constraints of inline assembly, against the call's type and arguments.

use super::calls::Call;
use super::require;
use crate::diagnostic::Result;
use crate::{AttributeKind, Flags, InlineAsm, Opcode, TypeKind};
use bstr::ByteSlice;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Output,
    Input,
    Label,
    Clobber,
}

impl Role {
    /// Constraints must be listed by rising rank.
    fn rank(self) -> u8 {
        match self {
            Self::Output => 0,
            Self::Input | Self::Label => 1,
            Self::Clobber => 2,
        }
    }
}

/// One item of a list like `"=r,*m,0,~{memory}"`.
#[derive(Clone, Copy)]
struct Constraint {
    role: Role,
    /// Whether it has a `*`, and so passes an address.
    is_indirect: bool,
}

impl Constraint {
    /// A constraint is a mark for its role, then modifiers, then codes for the places where the
    /// operand may be.
    fn parse(text: &[u8], earlier: &[Self]) -> Option<Self> {
        let (role, rest) = match text {
            [b'~', rest @ ..] if rest.starts_with(b"{") => (Role::Clobber, rest),
            [b'~', ..] => return None,
            [b'=', rest @ ..] => (Role::Output, rest),
            [b'!', rest @ ..] => (Role::Label, rest),
            _ => (Role::Input, text),
        };
        let (modifiers, mut codes) =
            rest.split_at(rest.iter().position(|byte| !b"*&%".contains(byte))?);
        // Only an output can be an early clobber, and LLVM does not support GCC's `#`.
        if modifiers.contains(&b'&') && role != Role::Output || codes.starts_with(b"#") {
            return None;
        }
        while !codes.is_empty() {
            codes = skip_code(codes, role, earlier)?;
        }
        Some(Self {
            role,
            is_indirect: modifiers.starts_with(b"*"),
        })
    }

    fn is_result(self) -> bool {
        self.role == Role::Output && !self.is_indirect
    }

    fn takes_argument(self) -> bool {
        self.role == Role::Input || self.role == Role::Output && self.is_indirect
    }
}

/// What follows the first code, if that is well formed.
fn skip_code<'a>(codes: &'a [u8], role: Role, earlier: &[Constraint]) -> Option<&'a [u8]> {
    let (first, rest) = codes.split_first()?;
    match first {
        // A register.
        b'{' => rest.split_once_str("}").map(|(_, rest)| rest),
        // A code of two letters.
        b'^' => rest.get(2..),
        // A digit, and a code of that many letters.
        b'@' => rest.get(1 + usize::from(rest.first()?.checked_sub(b'0')?)..),
        // An input that shares the place of the output with this number.
        b'0'..=b'9' => {
            let (digits, rest) = codes.split_at(
                codes
                    .iter()
                    .take_while(|byte| byte.is_ascii_digit())
                    .count(),
            );
            let tied = earlier.get(digits.to_str().ok()?.parse::<usize>().ok()?)?;
            (tied.role == Role::Output && role == Role::Input).then_some(rest)
        }
        _ => Some(rest),
    }
}

pub(super) fn check(call: &Call<'_>, assembly: &InlineAsm) -> Result<()> {
    let constraints = parse_constraints(assembly)?;
    check_results(call, &constraints)?;
    check_arguments(call, &constraints)?;
    check_labels(call, assembly, &constraints)
}

fn parse_constraints(assembly: &InlineAsm) -> Result<Vec<Constraint>> {
    let mut constraints = Vec::<Constraint>::new();
    if assembly.constraints().is_empty() {
        return Ok(constraints);
    }
    for text in assembly
        .constraints()
        .split_str(",")
        .map(ByteSlice::as_bstr)
    {
        require!(
            let Some(constraint) = Constraint::parse(text, &constraints),
            InlineAsm, "\"{text}\" is not a constraint", "write one such as `=r`, `r`, `*m`, `0` or `~{{memory}}`"
        );
        require!(
            constraints
                .last()
                .is_none_or(|last| last.role.rank() <= constraint.role.rank()),
            InlineAsm,
            "the constraint \"{text}\" is out of order",
            "list outputs, then inputs and labels, then clobbers"
        );
        constraints.push(constraint);
    }
    Ok(constraints)
}

fn check_results(call: &Call<'_>, constraints: &[Constraint]) -> Result<()> {
    let outputs = constraints
        .iter()
        .filter(|constraint| constraint.is_result())
        .count();
    let fits = match call.module.type_kind(call.result) {
        // LLVM lets a single output go unused.
        TypeKind::Void => outputs <= 1,
        TypeKind::Struct { fields, .. } => outputs > 1 && outputs == fields.len(),
        _ => outputs == 1,
    };
    require!(
        fits,
        InlineAsm,
        "the assembly has {outputs} direct outputs, but the call returns {result}",
        "return void for none, the value for one, and a struct for more",
        result = call.module.display_type(call.result)
    );
    Ok(())
}

fn check_arguments(call: &Call<'_>, constraints: &[Constraint]) -> Result<()> {
    let inputs = constraints
        .iter()
        .filter(|constraint| constraint.takes_argument());
    let is_fixed = call
        .module
        .signature(call.site.function_type)
        .is_some_and(|(_, _, is_variadic)| !is_variadic);
    require!(
        is_fixed && inputs.clone().count() == call.count,
        InlineAsm,
        "the assembly takes {wanted} arguments, but the call has {given}",
        "pass one for each input and each indirect output, with no `...`",
        wanted = inputs.count(),
        given = call.count
    );
    for (at, input) in inputs.enumerate() {
        let has_element_type = call.attribute(at, AttributeKind::ElementType).is_some();
        require!(
            input.is_indirect == has_element_type
                && (!input.is_indirect || call.ty(at).is_pointer()),
            InlineAsm,
            "argument {number} of the assembly does not suit its constraint",
            "pass `ptr elementtype(T)` for a constraint with `*`, and for no other",
            number = at + 1
        );
    }
    Ok(())
}

fn check_labels(call: &Call<'_>, assembly: &InlineAsm, constraints: &[Constraint]) -> Result<()> {
    let f = call.function;
    let labels = constraints
        .iter()
        .filter(|constraint| constraint.role == Role::Label)
        .count();
    let is_goto = f.opcode(call.inst) == Opcode::CallBr;
    // The first target of a `callbr` is where the assembly falls through to.
    let targets = if is_goto {
        f.targets(call.inst).count() - 1
    } else {
        0
    };
    require!(
        labels == targets,
        InlineAsm,
        "the assembly has {labels} label constraints, but can jump to {targets} blocks",
        "call it with `callbr`, and give one `!i` for each block in brackets"
    );
    require!(
        !is_goto || !assembly.flags().contains(Flags::UNWIND),
        InlineAsm,
        "the assembly of a `callbr` cannot unwind",
        "remove `unwind`"
    );
    Ok(())
}
