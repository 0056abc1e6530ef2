//! Whether code for one processor may become part of a function for another.
//!
//! `"target-cpu"` and `"target-features"` choose instructions, but also modes such as Thumb or soft
//! floats, and the registers in which arguments are passed. So two functions must agree on them,
//! but for the features that are listed here as nothing more than added instructions.

use crate::{Attributes, Map, Module};

/// What is known of one architecture's features.
struct Architecture {
    /// How its triples begin.
    triples: &'static [&'static str],
    /// The processors whose instructions every other has.
    baselines: &'static [&'static str],
    /// How the features begin that only add instructions, and perhaps wider vector registers.
    extensions: &'static str,
}

const ARCHITECTURES: [Architecture; 2] = [
    Architecture {
        triples: &["x86_64"],
        baselines: &["", "generic", "x86-64"],
        extensions: "adx aes amx- avx bmi clflushopt clwb cmov crc32 cx16 cx8 evex512 f16c fma fsgsbase \
            fxsr gfni lzcnt mmx movbe pclmul popcnt prfchw rdpid rdrnd rdseed rtm sahf sha sm3 sm4 sse3 \
            sse4 ssse3 tbm vaes vpclmulqdq xop xsave",
    },
    Architecture {
        triples: &["aarch64", "arm64"],
        baselines: &["", "generic"],
        extensions: "aes bf16 crc crypto dotprod fp16fml fullfp16 i8mm lse rcpc rdm sha2 sha3 sm4 v8.",
    },
];

/// Every processor of these architectures has them, so only turning one off says anything.
const ALWAYS_THERE: [&[u8]; 6] = [b"sse", b"sse2", b"x87", b"neon", b"fp-armv8", b"v8a"];

/// How the target of a caller relates to that of its callee.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Same,
    /// The caller has more instructions, and may pass vectors in other registers.
    Extended,
    /// The caller lacks something, or differs in a way that is not understood.
    Other,
}

fn processor(attributes: &Attributes) -> &[u8] {
    attributes.string("target-cpu").unwrap_or_default()
}

fn feature_list(attributes: &Attributes) -> &[u8] {
    attributes.string("target-features").unwrap_or_default()
}

/// Whether each feature that is named is on. Of two mentions, the later counts.
fn features(attributes: &Attributes) -> Map<&[u8], bool> {
    let mentions = feature_list(attributes).split(|&byte| byte == b',');
    mentions
        .filter_map(<[u8]>::split_first)
        .map(|(&sign, name)| (name, sign != b'-'))
        .collect()
}

pub(super) fn relation(module: &Module, caller: &Attributes, callee: &Attributes) -> Relation {
    let is_same_processor = processor(caller) == processor(callee);
    if is_same_processor && feature_list(caller) == feature_list(callee) {
        return Relation::Same;
    }
    let triple = module.triple().unwrap_or_default();
    let is_this = |it: &&Architecture| {
        it.triples
            .iter()
            .any(|name| triple.starts_with(name.as_bytes()))
    };
    let Some(architecture) = ARCHITECTURES.iter().find(is_this) else {
        return Relation::Other;
    };
    let is_baseline = |name: &&str| name.as_bytes() == processor(callee);
    if !is_same_processor && !architecture.baselines.iter().any(is_baseline) {
        return Relation::Other;
    }

    let ours = features(caller);
    let theirs = features(callee);
    let is_extension = |name: &[u8]| {
        let mut beginnings = architecture.extensions.split_whitespace();
        beginnings.any(|beginning| name.starts_with(beginning.as_bytes()))
    };
    // A feature that a function does not name is as its processor has it.
    let is_compatible = |&name: &&[u8]| match (ours.get(name), theirs.get(name)) {
        (ours, theirs) if ours == theirs => true,
        (Some(true), None) | (None, Some(true)) if ALWAYS_THERE.contains(&name) => true,
        (Some(true), _) | (None, Some(false)) => is_extension(name),
        (Some(false), _) | (None, _) => false,
    };
    if ours.keys().chain(theirs.keys()).all(is_compatible) {
        Relation::Extended
    } else {
        Relation::Other
    }
}
