//! What stands before the body of a generated function.

use fastrand::Rng;

use super::values::{BOOL, Ty};
use super::{Feature, Style, pick};

/// The bytes that a pointer argument leads to.
pub(super) const ARGUMENT_SIZE: u64 = 8;
pub(super) const ARGUMENT_ALIGNMENT: u64 = 4;
pub(super) const BY_VALUE: &str = "byval([8 x i8]) align 4";

/// The one comdat, which several functions of a module may be members of.
pub(super) const COMDAT: &str = "$group";

const POINTER_ATTRIBUTES: [&str; 7] = [
    "",
    "",
    "",
    "noundef",
    "dereferenceable(8) align 4",
    "noalias",
    BY_VALUE,
];

/// Attributes that hold of any body. Each bears on whether code may move to another function.
const FUNCTION_ATTRIBUTES: [&str; 11] = [
    "cold",
    "convergent",
    "minsize",
    "noduplicate",
    "nomerge",
    "noredzone",
    "null_pointer_is_valid",
    "sanitize_address",
    "sspstrong",
    "\"no-builtins\"",
    "\"target-features\"=\"+avx2\"",
];

pub(super) struct Signature {
    pub name: String,
    /// Whether it is there to be called by later functions.
    pub is_helper: bool,
    /// This and `linkage` are empty, or end in a space.
    pub convention: &'static str,
    linkage: &'static str,
    /// Each with its attributes.
    pub parameters: Vec<(Ty, &'static str)>,
    /// The function attributes and the comdat.
    suffixes: Vec<String>,
}

impl Signature {
    pub fn new(random: &mut Rng, style: &Style, number: usize, is_helper: bool) -> Self {
        let mut signature = Self {
            name: format!("@f{number}"),
            is_helper,
            convention: "",
            linkage: "",
            parameters: parameters(random, style),
            suffixes: Vec::new(),
        };
        if is_helper {
            signature.linkage = pick(random, &["", "internal "]);
            let inlining = [
                None,
                None,
                Some("alwaysinline"),
                Some("alwaysinline"),
                Some("noinline"),
            ];
            signature
                .suffixes
                .extend(pick(random, &inlining).map(String::from));
        }
        if style.has(Feature::FunctionAttributes) {
            signature.convention = pick(random, &["", "", "fastcc "]);
            for _ in 0..pick(random, &[0, 1, 1, 2]) {
                signature
                    .suffixes
                    .push(pick(random, &FUNCTION_ATTRIBUTES).into());
            }
        }
        if style.has(Feature::Comdats) && random.bool() {
            let linkages = [
                "linkonce_odr ",
                "weak_odr ",
                "linkonce ",
                "weak ",
                signature.linkage,
            ];
            signature.linkage = pick(random, &linkages);
            signature.suffixes.push(format!("comdat({COMDAT})"));
        }
        signature
    }

    pub fn header(&self, result: Ty, parameters: &str) -> String {
        let Self {
            name,
            convention,
            linkage,
            ..
        } = self;
        let mut text = format!("define {linkage}{convention}{result} {name}({parameters})");
        text.extend(self.suffixes.iter().map(|suffix| format!(" {suffix}")));
        text
    }
}

fn parameters(random: &mut Rng, style: &Style) -> Vec<(Ty, &'static str)> {
    let mut parameters = vec![(style.main_type(), "noundef")];
    let types = [&style.types[..], &[style.main_type(), BOOL]].concat();
    for _ in 0..pick(random, &[1, 2, 3]) {
        parameters.push((
            pick(random, &types),
            pick(random, &["noundef", "noundef", ""]),
        ));
    }
    if style.has(Feature::Memory) {
        for _ in 0..pick(random, &[0, 1, 2, 2]) {
            parameters.push((Ty::Pointer, pick(random, &POINTER_ATTRIBUTES)));
        }
    }
    parameters
}
