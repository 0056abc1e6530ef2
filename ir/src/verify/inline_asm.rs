//! The constraints of inline assembly, against the call's type and arguments.

use super::calls::Call;
use super::{fail, require};
use crate::diagnostic::Result;
use crate::{AttributeKind, Flags, InlineAsm, Opcode, TypeKind};
use bstr::ByteSlice;

/// In the order in which they must be listed, except that labels and inputs may mix.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Output,
    Input,
    Label,
    Clobber,
}

/// The role of a constraint, and whether it passes an address.
fn read(constraint: &[u8], earlier: &[(Role, bool)]) -> Option<(Role, bool)> {
    let (role, rest) = match constraint {
        [b'~', rest @ ..] => (
            Role::Clobber,
            Some(rest).filter(|rest| rest.starts_with(b"{"))?,
        ),
        [b'=', rest @ ..] => (Role::Output, rest),
        [b'!', rest @ ..] => (Role::Label, rest),
        _ => (Role::Input, constraint),
    };
    let (modifiers, mut codes) =
        rest.split_at(rest.iter().position(|byte| !b"*&%".contains(byte))?);
    if modifiers.contains(&b'&') && role != Role::Output || codes.starts_with(b"#") {
        return None;
    }
    while let [first, rest @ ..] = codes {
        codes = match first {
            b'{' => rest.split_once_str("}")?.1,
            b'^' => rest.get(2..)?,
            b'@' => rest.get(1 + usize::from(rest.first()?.checked_sub(b'0')?)..)?,
            b'0'..=b'9' => {
                let (digits, rest) = codes.split_at(
                    codes
                        .iter()
                        .take_while(|byte| byte.is_ascii_digit())
                        .count(),
                );
                let tied = earlier.get(digits.to_str().ok()?.parse::<usize>().ok()?)?;
                (tied.0 == Role::Output && role == Role::Input).then_some(rest)?
            }
            _ => rest,
        };
    }
    Some((role, modifiers.starts_with(b"*")))
}

pub(super) fn check(call: &Call<'_>, assembly: &InlineAsm) -> Result<()> {
    let f = call.function;
    let mut constraints = Vec::new();
    let mut has_inputs = false;
    let mut has_clobbers = false;
    for text in assembly
        .constraints()
        .split_str(",")
        .filter(|_| !assembly.constraints().is_empty())
    {
        let text = text.as_bstr();
        require!(
            let Some((role, is_indirect)) = read(text, &constraints),
            InlineAsm, "\"{text}\" is not a constraint", "write one such as `=r`, `r`, `*m`, `0` or `~{{memory}}`"
        );
        require!(
            !(has_clobbers && role != Role::Clobber || has_inputs && role == Role::Output),
            InlineAsm,
            "the constraint \"{text}\" is out of order",
            "list outputs, then inputs and labels, then clobbers"
        );
        has_inputs |= matches!(role, Role::Input | Role::Label);
        has_clobbers |= role == Role::Clobber;
        constraints.push((role, is_indirect));
    }
    let results = match f.type_kind(call.result) {
        TypeKind::Void => Some(0),
        TypeKind::Struct { fields, .. } => Some(fields.len()).filter(|&count| count > 1),
        _ => Some(1),
    };
    let outputs = constraints
        .iter()
        .filter(|&&constraint| constraint == (Role::Output, false))
        .count();
    require!(
        results == Some(outputs) || (results, outputs) == (Some(0), 1),
        InlineAsm,
        "the assembly has {outputs} direct outputs, but the call returns {result}",
        "return void for none, the value for one, and a struct for more",
        result = f.display_type(call.result)
    );
    let inputs = constraints
        .iter()
        .filter(|&&constraint| constraint.0 == Role::Input || constraint == (Role::Output, true));
    require!(
        inputs.clone().count() == call.count
            && f.signature(call.site.function_type)
                .is_some_and(|signature| !signature.2),
        InlineAsm,
        "the assembly takes {wanted} arguments, but the call has {given}",
        "pass one for each input and each indirect output, with no `...`",
        wanted = inputs.count(),
        given = call.count
    );
    for (at, &(_, is_indirect)) in inputs.enumerate() {
        require!(
            is_indirect == call.attribute(at, AttributeKind::ElementType).is_some()
                && (!is_indirect || call.ty(at).is_pointer()),
            InlineAsm,
            "argument {number} of the assembly does not suit its constraint",
            "pass `ptr elementtype(T)` for a constraint with `*`, and for no other",
            number = at + 1
        );
    }
    let labels = constraints
        .iter()
        .filter(|constraint| constraint.0 == Role::Label)
        .count();
    let is_goto = f.opcode(call.inst) == Opcode::CallBr;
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
    if is_goto && assembly.flags().contains(Flags::UNWIND) {
        fail!(
            InlineAsm,
            "the assembly of a `callbr` cannot unwind",
            "remove `unwind`"
        );
    }
    Ok(())
}
