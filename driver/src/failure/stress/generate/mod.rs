//! Random modules, with the things that authors of passes forget.
//!
//! Each module uses only some of the [`Feature`]s, as in swarm testing (Groce et al., 2012): one
//! that has all of them has too little of each for a pattern to arise, and a call or a volatile
//! access in every block stops most passes.

// `graph` lays out the blocks of a function, and `function` fills them in. It asks `arithmetic` and
// `memory` for instructions, and those draw their operands from the `values` that are in scope.
// `weights` says how often each choice is made.
mod arithmetic;
mod function;
mod graph;
mod memory;
mod signature;
mod values;
mod weights;

use fastrand::Rng;

use function::FunctionWriter;
use signature::{COMDAT, Signature};
use values::Ty;
use weights::happens;

/// Something that a module may or may not have.
#[derive(Clone, Copy, PartialEq)]
enum Feature {
    Loops,
    Switches,
    Invokes,
    UnreachableCode,
    /// Loads and stores.
    Memory,
    /// `memcpy` and `memset`.
    Copies,
    Lifetimes,
    Volatile,
    Calls,
    Flags,
    Divisions,
    Intrinsics,
    Vectors,
    Floats,
    Aggregates,
    /// The constants `undef` and `poison`, and slots that are read before they are written.
    Undefined,
    DebugInfo,
    /// Function attributes and calling conventions.
    FunctionAttributes,
    /// Comdats, and definitions that the linker may replace.
    Comdats,
    /// Calls of `setjmp`.
    SecondReturns,
}

/// The first release that reads all that is written here. For an older one the newer flags and
/// records are left out.
const FIRST_MODERN_RELEASE: u32 = 22;

/// What all functions of one module have in common.
struct Style {
    features: Vec<Feature>,
    /// The types that values have, the commonest first. They are few, so that values meet.
    types: Vec<Ty>,
    release: u32,
}

impl Style {
    fn new(random: &mut Rng, release: u32) -> Self {
        const WIDTHS: [u32; 12] = [32, 32, 32, 32, 8, 8, 8, 64, 16, 4, 13, 128];
        let mut features = Vec::from(weights::FEATURES);
        features.retain(|&(_, chance)| happens(random, chance));
        let mut style = Self {
            features: features.into_iter().map(|(feature, _)| feature).collect(),
            types: vec![
                Ty::Int(pick(random, &WIDTHS)),
                Ty::Int(pick(random, &WIDTHS)),
            ],
            release,
        };
        if style.has(Feature::Vectors) {
            let vector = Ty::Vector {
                lanes: pick(random, &[2, 2, 3, 4]),
                bits: pick(random, &[8, 8, 16, 32]),
            };
            style.types.push(vector);
        }
        if style.has(Feature::Floats) {
            style.types.push(pick(random, &[Ty::Float, Ty::Double]));
        }
        style
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature) && (feature != Feature::DebugInfo || self.is_modern())
    }

    fn is_modern(&self) -> bool {
        self.release >= FIRST_MODERN_RELEASE
    }

    fn main_type(&self) -> Ty {
        self.types[0]
    }

    /// The variables and unknown functions that every module has.
    fn prelude(&self) -> String {
        let ty = self.main_type();
        let [pure, reading, hidden, borrowed] = if self.is_modern() {
            [
                "memory(none)",
                "memory(read)",
                "memory(inaccessiblemem: readwrite)",
                "captures(none)",
            ]
        } else {
            ["readnone", "readonly", "inaccessiblememonly", "nocapture"]
        };
        format!(
            "@shared = global [16 x i8] zeroinitializer, align 16
@state = internal global [16 x i8] zeroinitializer, align 16
@table = internal constant [4 x i32] [i32 1, i32 -2, i32 300, i32 65536], align 16
declare {ty} @unknown({ty})
declare {ty} @pure({ty}) {pure} nounwind willreturn
declare {ty} @partial({ty}) {pure} nounwind
declare {ty} @look({ty}) {reading} nounwind willreturn
declare {ty} @log({ty}) {hidden} nounwind willreturn
declare void @keep(ptr)
declare void @fill(ptr {borrowed})
declare void @inspect(ptr {borrowed} readonly)
declare i32 @personality(...)
"
        )
    }
}

/// One of a list, in which an item that is repeated is the more likely.
fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.u32(..items.len() as u32) as usize].clone()
}

/// What the functions of a module add to its end.
#[derive(Default)]
struct Trailer {
    /// The declarations of the intrinsics that are used.
    intrinsics: irpipe_ir::Set<String>,
    /// The metadata nodes, each at its number.
    nodes: Vec<String>,
}

impl Trailer {
    /// Adds a node, and returns its number.
    fn node(&mut self, text: impl Into<String>) -> usize {
        self.nodes.push(text.into());
        self.nodes.len() - 1
    }
}

/// The nodes that debug info starts with, which the functions refer to by these numbers.
const DEBUG_NODES: [&str; 5] = [
    "distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)",
    "!DIFile(filename: \"stress.c\", directory: \"\")",
    "!DISubroutineType(types: !{})",
    "!DIBasicType(name: \"value\")",
    "!{i32 2, !\"Debug Info Version\", i32 3}",
];

/// The text of a valid module that LLVM `release` can read.
pub(super) fn module(random: &mut Rng, release: u32) -> String {
    let style = Style::new(random, release);
    let mut text = style.prelude();
    if style.has(Feature::Comdats) {
        text += &format!("{COMDAT} = comdat any\n");
    }
    if style.has(Feature::SecondReturns) {
        text += "@jump_buffer = global [64 x i64] zeroinitializer\n";
        text += "declare i32 @_setjmp(ptr) returns_twice\n";
    }
    let mut trailer = Trailer::default();
    if style.has(Feature::DebugInfo) {
        trailer.nodes.extend(DEBUG_NODES.map(String::from));
        text += "!llvm.dbg.cu = !{!0}\n!llvm.module.flags = !{!4}\n";
    }
    let count = if style.has(Feature::Calls) {
        pick(random, &[1, 2, 2, 3])
    } else {
        1
    };
    let mut signatures: Vec<Signature> = Vec::new();
    for number in 0..count {
        let signature = Signature::new(random, &style, number, number + 1 < count);
        text += &FunctionWriter::new(random, &style, &mut trailer, &signatures).write(&signature);
        signatures.push(signature);
    }
    text.extend(
        trailer
            .intrinsics
            .iter()
            .map(|declaration| format!("{declaration}\n")),
    );
    text.extend(
        trailer
            .nodes
            .iter()
            .enumerate()
            .map(|(number, node)| format!("!{number} = {node}\n")),
    );
    text
}
