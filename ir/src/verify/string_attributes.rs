//! The values of those attributes of the form `"key"="value"` that LLVM gives a meaning. Any other
//! key may have any value.

use bstr::{BStr, ByteSlice};

use super::fail;
use crate::Attributes;
use crate::diagnostic::Result;

/// The keys whose value is `true`, `false` or empty.
const BOOLEAN_KEYS: [&str; 12] = [
    "less-precise-fpmad",
    "no-infs-fp-math",
    "no-inline-line-tables",
    "no-jump-tables",
    "no-nans-fp-math",
    "no-signed-zeros-fp-math",
    "profile-sample-accurate",
    "use-sample-profile",
    "loader-replaceable",
    "branch-target-enforcement",
    "branch-protection-pauth-lr",
    "guarded-control-stack",
];

/// At most one string attribute of each group may be present.
const EXCLUSIVE_KEYS: &[&str] = &[
    "aarch64_pstate_sm_enabled aarch64_pstate_sm_compatible",
    "aarch64_new_za aarch64_in_za aarch64_inout_za aarch64_out_za aarch64_preserves_za aarch64_za_state_agnostic",
    "aarch64_new_zt0 aarch64_in_zt0 aarch64_inout_zt0 aarch64_out_zt0 aarch64_preserves_zt0 aarch64_za_state_agnostic",
];

/// `set` holds the attribute and its neighbours.
pub(super) fn check(set: &Attributes, key: &BStr, value: &BStr) -> Result<()> {
    if let Some(wanted) = unmet_value(set, key, value) {
        fail!(
            InvalidAttribute,
            "\"{key}\"=\"{value}\" is not allowed",
            "\"{key}\" needs: {wanted}"
        );
    }
    Ok(())
}

/// What a key needs, if it does not have that.
fn unmet_value(set: &Attributes, key: &BStr, value: &BStr) -> Option<&'static str> {
    let one_of = |words: &'static str| (words.split(", ").any(|word| word == value), words);
    let (fits, wanted) = match &**key {
        b"frame-pointer" => one_of("all, non-leaf, none, reserved, non-leaf-no-reserve"),
        b"sign-return-address" => one_of("none, all, non-leaf"),
        b"sign-return-address-key" if set.string("sign-return-address").is_none() => {
            (false, "a \"sign-return-address\" beside it")
        }
        b"sign-return-address-key" => one_of("a_key, b_key"),
        b"patchable-function-prefix" | b"patchable-function-entry" | b"warn-stack-size" => {
            (is_unsigned(value), "an unsigned 32-bit number")
        }
        b"patchable-function-entry-section" | b"alloc-variant-zeroed" => {
            (!value.is_empty(), "a name")
        }
        b"denormal-fp-math" | b"denormal-fp-math-f32" => (
            value.splitn_str(2, ",").all(is_denormal_mode),
            "one or two of ieee, preserve-sign, positive-zero, dynamic",
        ),
        b"target-features" if !value.is_empty() => {
            let is_signed = |feature: &[u8]| matches!(feature, [b'+' | b'-', ..]);
            (
                value.split_str(",").all(is_signed),
                "features that each start with + or -",
            )
        }
        b"modular-format" => (value.split_str(",").count() >= 5, "at least five fields"),
        b"vector-function-abi-variant" => {
            (value.starts_with(b"_ZGV"), "names that start with _ZGV")
        }
        _ if !value.is_empty() && BOOLEAN_KEYS.iter().any(|known| known == key) => {
            one_of("true, false")
        }
        _ if key.starts_with(b"aarch64_") => (
            !has_rival(set, key),
            "to be the only attribute about that state",
        ),
        _ => return None,
    };
    (!fits).then_some(wanted)
}

fn is_unsigned(value: &BStr) -> bool {
    value
        .to_str()
        .is_ok_and(|text| !text.starts_with('+') && text.parse::<u32>().is_ok())
}

fn is_denormal_mode(mode: &[u8]) -> bool {
    matches!(
        mode,
        b"" | b"ieee" | b"preserve-sign" | b"positive-zero" | b"dynamic"
    )
}

fn has_rival(set: &Attributes, key: &BStr) -> bool {
    let groups = EXCLUSIVE_KEYS
        .iter()
        .filter(|group| group.split(' ').any(|member| member == key));
    let mut members = groups.flat_map(|group| group.split(' '));
    members.any(|member| member != key && set.string(member).is_some())
}
