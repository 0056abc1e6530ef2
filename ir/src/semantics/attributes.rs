//! What an attribute means. Those with a keyword say so in `model/attribute/table.rs`, and this
//! file has the rows of the string attributes.
//!
//! A string attribute on a call is always [binding](Role::Binding). One that has no row must be the
//! same in two functions for one to be inlined in the other.

use std::sync::LazyLock;

use crate::Attribute;
use crate::model::meaning::{OnInline, Role};
use crate::support::hash::HashMap;

#[rustfmt::skip]
const STRING_ROWS: &[(OnInline, &str)] = &[
    (OnInline::Ignored, "
        alloc-family alloc-variant-zeroed correctly-rounded-divide-sqrt-fp-math disable-tail-calls
        fentry-call frame-pointer inline-remark instrument-function-entry-inlined
        instrument-function-exit-inlined modular-format no-frame-pointer-elim
        no-frame-pointer-elim-non-leaf no-inline-line-tables no-trapping-math patchable-function
        patchable-function-entry patchable-function-prefix stack-protector-buffer-size
        trap-func-name tune-cpu uniform-work-group-size warn-stack-size wasm-export-name"),
    (OnInline::Needed, "no-builtins stackrealign"),
    (OnInline::Spreads, "no-jump-tables probe-stack profile-sample-accurate"),
    (OnInline::Licence, "
        approx-func-fp-math less-precise-fpmad no-infs-fp-math no-nans-fp-math
        no-signed-zeros-fp-math unsafe-fp-math"),
    (OnInline::Largest, "min-legal-vector-width"),
    (OnInline::Smallest, "stack-probe-size"),
    (OnInline::Target, "target-cpu target-features"),
    // The callee's own entry is what these are about, so their effect would be lost.
    (OnInline::Deters, "
        aarch64_new_za aarch64_new_zt0 dontcall-error dontcall-warn instrument-function-entry
        instrument-function-exit loader-replaceable marked_for_windows_hot_patching"),
];

fn string_row(key: &[u8]) -> Option<OnInline> {
    static BY_KEY: LazyLock<HashMap<&[u8], OnInline>> = LazyLock::new(|| {
        let mut by_key = HashMap::default();
        for &(rule, keys) in STRING_ROWS {
            by_key.extend(keys.split_whitespace().map(|key| (key.as_bytes(), rule)));
        }
        by_key
    });
    if key.starts_with(b"no-builtin-") {
        return Some(OnInline::Needed);
    }
    BY_KEY.get(key).copied()
}

impl Attribute {
    pub(super) fn has_row(&self) -> bool {
        self.as_string()
            .is_none_or(|(key, _)| string_row(key).is_some())
    }

    pub(super) fn role(&self) -> Role {
        self.kind().map_or(Role::Binding, |kind| kind.role())
    }

    pub(super) fn on_inline(&self) -> OnInline {
        let by_key = || string_row(self.as_string()?.0);
        let by_kind = self.kind().map(|kind| kind.on_inline());
        by_kind.or_else(by_key).unwrap_or(OnInline::Agrees)
    }

    /// Whether it only spells out what holds without it, as `"use-soft-float"="false"` does.
    pub(super) fn is_default(&self) -> bool {
        self.as_string().is_some_and(|(key, value)| match &**key {
            b"denormal-fp-math" => value == "ieee" || value == "ieee,ieee",
            b"use-soft-float" => value == "false",
            _ => value == "false" && self.has_row(),
        })
    }
}
