//! Structs that are passed to C by value.
//!
//! LLVM gives each field of a struct a register of its own. C's ABIs pack small structs and put
//! large ones in memory, and it is the front end that must spell that out:
//!
//! ```llvm
//! declare void @move({ i32, i32 })    ; two registers, but C reads both fields from the first
//! declare void @move(i64)             ; what clang writes
//! ```

use crate::diagnostic::{Code, Diagnostic, Site};
use crate::semantics::libc::is_windows;
use crate::{AttributeKind, Function, Global, Inst, Module, Place, Type, TypeKind};

/// The bytes of a register, which the System V ABI calls an eightbyte.
const WORD: u64 = 8;
/// The most bytes that x86-64 and AArch64 pass in registers.
const LARGEST_IN_REGISTERS: u64 = 2 * WORD;
/// AArch64 passes up to this many floats of one type in a register each.
const LARGEST_HOMOGENEOUS: usize = 4;
/// A struct that takes more steps than this to take apart is left alone.
const MOST_PARTS: usize = 512;
/// With more parameters than this the registers may run out, and then a small struct does go to
/// memory.
const MOST_PARAMETERS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Abi {
    SystemV,
    Windows,
    AArch64,
}

/// How an ABI passes a struct.
enum Form {
    /// In the registers that LLVM gives to its fields.
    FieldByField,
    /// As a value of this type.
    Packed(String),
    Memory,
}

/// A scalar in a struct.
struct Leaf {
    ty: Type,
    offset: u64,
}

/// A struct that a function takes or returns.
struct Passed {
    ty: Type,
    size: u64,
    leaves: Vec<Leaf>,
    is_result: bool,
    /// The `byval` or `sret` by which it is declared to be in memory.
    attribute: Option<AttributeKind>,
}

pub(super) fn check(f: &Function<'_>, call: Inst, callee: Global) -> Option<Diagnostic> {
    let info = f.global(callee);
    let (_, parameters, _) = f.signature(info.value_type())?;
    let mut places = (0..parameters.len())
        .map(Place::Parameter)
        .chain([Place::Result]);
    places.find_map(|place| {
        let passed = Passed::at(f, callee, place)?;
        // A mangled name, or one that C cannot spell, belongs to a language with conventions of its
        // own.
        let is_c_name = info
            .name()
            .iter()
            .all(|&it| it.is_ascii_alphanumeric() || it == b'_')
            && !matches!(**info.name(), [b'_', b'A'..=b'Z', ..]);
        let abis = Abi::of(f);
        if !is_c_name {
            return None;
        }
        let &abi = abis.first()?;
        let is_wrong = |&abi: &Abi| passed.is_wrong_for(abi, parameters.len());
        abis.iter()
            .all(is_wrong)
            .then(|| passed.warning(f, abi, call, callee))
    })
}

impl Abi {
    /// The ABIs that the module may be compiled for.
    fn of(module: &Module) -> &'static [Self] {
        let triple = module.triple().unwrap_or_default();
        match triple.split(|&byte| byte == b'-').next() {
            Some(b"") => &[Self::SystemV, Self::Windows, Self::AArch64],
            Some(b"x86_64" | b"amd64") if is_windows(triple) => &[Self::Windows],
            Some(b"x86_64" | b"amd64") => &[Self::SystemV],
            Some(b"aarch64" | b"arm64") => &[Self::AArch64],
            _ => &[],
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::SystemV => "x86-64",
            Self::Windows => "64-bit Windows",
            Self::AArch64 => "AArch64",
        }
    }

    /// How many integers and floats LLVM returns in registers. With more, it returns them in memory
    /// as C does.
    fn result_registers(self) -> (usize, usize) {
        match self {
            Self::SystemV | Self::Windows => (3, 4),
            Self::AArch64 => (8, 8),
        }
    }
}

impl Passed {
    fn at(module: &Module, function: Global, place: Place) -> Option<Self> {
        let info = module.global(function);
        let (result, parameters, _) = module.signature(info.value_type())?;
        let in_memory = [AttributeKind::ByVal, AttributeKind::StructRet]
            .into_iter()
            .find_map(|kind| Some((kind, info.attributes(place).get(kind)?.as_type()?)));
        let ty = match (in_memory, place) {
            (Some((_, ty)), _) => ty,
            (None, Place::Parameter(index)) => parameters[index],
            (None, _) => result,
        };
        // An array is how clang spells a struct that it has packed already.
        if !matches!(module.type_kind(ty), TypeKind::Struct { packed: false, .. }) {
            return None;
        }
        let attribute = in_memory.map(|(kind, _)| kind);
        Some(Self {
            ty,
            size: module.alloc_size(ty).filter(|&size| size > 0)?,
            leaves: leaves(module, ty)?,
            is_result: place == Place::Result || attribute == Some(AttributeKind::StructRet),
            attribute,
        })
    }

    fn is_wrong_for(&self, abi: Abi, parameter_count: usize) -> bool {
        match (self.form(abi), self.attribute) {
            (Form::FieldByField, None) => false,
            (Form::Packed(_), None) => true,
            (Form::Memory, None) if self.is_result => {
                let floats = self.leaves.iter().filter(|leaf| leaf.ty.is_float()).count();
                let (most_integers, most_floats) = abi.result_registers();
                self.leaves.len() - floats <= most_integers && floats <= most_floats
            }
            (Form::Memory, None) => true,
            // AArch64 wants the address of a copy, where `byval` puts the copy among the arguments.
            (Form::Memory, Some(attribute)) => {
                abi == Abi::AArch64 && attribute == AttributeKind::ByVal
            }
            (_, Some(_)) => self.is_result || parameter_count <= MOST_PARAMETERS,
        }
    }

    fn form(&self, abi: Abi) -> Form {
        let leaves = &self.leaves;
        let has_float = leaves.iter().any(|leaf| leaf.ty.is_float());
        let is_homogeneous = leaves.iter().all(|leaf| leaf.ty == leaves[0].ty);
        let is_one_per_word = leaves.len() as u64 == self.size.div_ceil(WORD)
            && leaves.iter().all(|leaf| leaf.offset % WORD == 0);
        match abi {
            Abi::Windows if !matches!(self.size, 1 | 2 | 4 | 8) => Form::Memory,
            Abi::Windows if is_one_per_word && !has_float => Form::FieldByField,
            Abi::Windows => Form::Packed(format!("i{}", self.size * 8)),
            Abi::AArch64 if has_float && is_homogeneous && leaves.len() <= LARGEST_HOMOGENEOUS => {
                Form::FieldByField
            }
            _ if self.size > LARGEST_IN_REGISTERS => Form::Memory,
            Abi::AArch64 if is_one_per_word && !has_float => Form::FieldByField,
            Abi::AArch64 if self.size > WORD => Form::Packed("[2 x i64]".into()),
            Abi::AArch64 => Form::Packed("i64".into()),
            Abi::SystemV if is_one_per_word => Form::FieldByField,
            Abi::SystemV if self.size > WORD => Form::Packed(format!(
                "{{ {}, {} }}",
                self.eightbyte(0),
                self.eightbyte(1)
            )),
            Abi::SystemV => Form::Packed(self.eightbyte(0)),
        }
    }

    /// The type in which System V passes one word of the struct.
    fn eightbyte(&self, word: u64) -> String {
        let leaves = self.leaves.iter().filter(|leaf| leaf.offset / WORD == word);
        match Vec::from_iter(leaves.map(|leaf| leaf.ty))[..] {
            [Type::DOUBLE] => "double".into(),
            [Type::FLOAT] => "float".into(),
            [Type::FLOAT, Type::FLOAT] => "<2 x float>".into(),
            _ => format!("i{}", (self.size - word * WORD).min(WORD) * 8),
        }
    }

    fn warning(&self, f: &Function<'_>, abi: Abi, call: Inst, callee: Global) -> Diagnostic {
        let ty = f.display_type(self.ty);
        let (takes, passes) = if self.is_result {
            ("returns", "returns")
        } else {
            ("takes", "passes")
        };
        let declared = self
            .attribute
            .map_or("as a value".into(), |kind| format!("with `{kind}`"));
        let (wanted, help) = match self.form(abi) {
            Form::FieldByField => ("in registers".into(), format!("declare it as a plain {ty}")),
            Form::Packed(packed) => (
                format!("as {packed}"),
                format!(
                    "declare it as {packed}, and convert by a `store` and a `load` through an `alloca`"
                ),
            ),
            Form::Memory if self.is_result => (
                "in memory".into(),
                format!("return void, and pass the memory for it first, as `ptr sret({ty})`"),
            ),
            Form::Memory if abi == Abi::SystemV => (
                "on the stack".into(),
                format!("pass its address as `ptr byval({ty}) align 8`"),
            ),
            Form::Memory => (
                "by address".to_owned(),
                "pass a plain `ptr` to a copy".to_owned(),
            ),
        };
        let name = f.display(callee);
        let message = format!(
            "{name} {takes} {ty} {declared}, but C on {} {passes} it {wanted}",
            abi.name()
        );
        Diagnostic::warning(Code::StructAbi, message)
            .label(Site::Global(callee), "")
            .label(Site::Operand(call, 0), "called here")
            .note(format!("LLVM leaves C's rules for structs to the front end; this is no fault if {name} is not written in C"))
            .help(help)
    }
}

/// The scalars of a struct in order, if all are ordinary integers, pointers and floats.
fn leaves(module: &Module, root: Type) -> Option<Vec<Leaf>> {
    let mut leaves = Vec::new();
    let mut waiting = vec![Leaf {
        ty: root,
        offset: 0,
    }];
    for _ in 0..MOST_PARTS {
        let Some(Leaf { ty, offset }) = waiting.pop() else {
            return Some(leaves);
        };
        match module.type_kind(ty) {
            TypeKind::Struct {
                fields,
                packed: false,
            } => {
                for (index, &field) in fields.iter().enumerate().rev() {
                    let offset = offset + module.field_offset(ty, index)?;
                    waiting.push(Leaf { ty: field, offset });
                }
            }
            TypeKind::Array { element, length } if length < MOST_PARTS as u64 => {
                let stride = module.alloc_size(element)?;
                let offsets = (0..length).rev().map(|index| offset + index * stride);
                waiting.extend(offsets.map(|offset| Leaf {
                    ty: element,
                    offset,
                }));
            }
            TypeKind::Int(..=64) | TypeKind::Pointer(_) => leaves.push(Leaf { ty, offset }),
            _ if ty == Type::FLOAT || ty == Type::DOUBLE => leaves.push(Leaf { ty, offset }),
            _ => return None,
        }
    }
    None
}
