//! The `target datalayout` string, read into numbers.

use super::triple;
use crate::model::module::Preamble;
use crate::model::release;

/// An ABI alignment and the alignment that the target would rather have, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Alignment {
    pub abi: u64,
    pub preferred: u64,
}

impl Alignment {
    pub(crate) const fn exactly(bytes: u64) -> Self {
        Self {
            abi: bytes,
            preferred: bytes,
        }
    }

    /// The smallest power of two that holds `bits`, which is what a width with no entry gets.
    fn natural(bits: u64) -> Self {
        Self::exactly(bits.div_ceil(8).next_power_of_two())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Pointer {
    bits: u32,
    index_bits: u32,
    alignment: Alignment,
}

/// Entries by width or address space, sorted by that key.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Entries<T>(Vec<(u32, T)>);

impl<T: Copy> Entries<T> {
    fn get(&self, key: u32) -> Option<T> {
        self.0
            .binary_search_by_key(&key, |entry| entry.0)
            .ok()
            .map(|at| self.0[at].1)
    }

    fn set(&mut self, key: u32, value: T) {
        match self.0.binary_search_by_key(&key, |entry| entry.0) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
    }
}

/// How a target lays data out in memory: byte order, pointer widths and alignments.
///
/// ```
/// use irpipe::DataLayout;
///
/// let layout = DataLayout::parse("E-p:32:32-p1:64:64:64:32")?;
/// assert!(layout.is_big_endian());
/// assert_eq!((layout.pointer_bits(0), layout.pointer_bits(1), layout.index_bits(1)), (32, 64, 32));
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    big_endian: bool,
    program_space: u32,
    alloca_space: u32,
    globals_space: u32,
    integers: Entries<Alignment>,
    floats: Entries<Alignment>,
    vectors: Entries<Alignment>,
    pointers: Entries<Pointer>,
    aggregate: Alignment,
    space_names: Vec<(String, u32)>,
}

/// The layout of a module that states neither a layout nor a triple.
impl Default for DataLayout {
    fn default() -> Self {
        let natural = |widths: &[u32]| {
            Entries(
                widths
                    .iter()
                    .map(|&w| (w, Alignment::natural(w.into())))
                    .collect(),
            )
        };
        let mut integers = natural(&[8, 16, 32]);
        integers.set(
            64,
            Alignment {
                abi: 4,
                preferred: 8,
            },
        );
        Self {
            big_endian: false,
            program_space: 0,
            alloca_space: 0,
            globals_space: 0,
            integers,
            floats: natural(&[16, 32, 64, 128]),
            vectors: natural(&[64, 128]),
            pointers: Entries(vec![(
                0,
                Pointer {
                    bits: 64,
                    index_bits: 64,
                    alignment: Alignment::exactly(8),
                },
            )]),
            aggregate: Alignment {
                abi: 1,
                preferred: 8,
            },
            space_names: Vec::new(),
        }
    }
}

impl DataLayout {
    /// Reads a `target datalayout` string. The error names the part that is wrong and says why.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::parse_for(text, release::REFERENCE)
    }

    fn parse_for(text: &str, release: u32) -> Result<Self, String> {
        let mut layout = Self::default();
        if text.is_empty() {
            return Ok(layout);
        }
        for part in text.split('-') {
            let outcome = match layout.apply(part) {
                Err(why) if release < release::STRICT_LAYOUTS => {
                    layout.apply_loosely(part).ok_or(why)
                }
                outcome => outcome,
            };
            outcome.map_err(|why| format!("`{part:.40}` in the data layout: {why}"))?;
        }
        Ok(layout)
    }

    /// The layout of a module in a release: the one that it states, or else that of its triple.
    pub(crate) fn for_module(preamble: &Preamble, release: u32) -> Result<Self, String> {
        let [stated, triple] = [&preamble.layout_text, &preamble.triple]
            .map(|text| String::from_utf8_lossy(text.as_deref().unwrap_or_default()));
        if stated.is_empty() {
            Self::parse(&triple::layout_string(&triple, release))
        } else {
            Self::parse_for(&stated, release)
        }
    }

    /// The layout that LLVM 22 infers from a target triple, or the default for an architecture that
    /// is not known.
    pub fn for_triple(triple: &str) -> Self {
        Self::parse(&triple::layout_string(triple, release::REFERENCE)).unwrap_or_default()
    }

    /// Whether the most significant byte has the lowest address.
    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// The width of a pointer into an address space.
    pub fn pointer_bits(&self, space: u32) -> u32 {
        self.pointer(space).bits
    }

    /// The width in which `getelementptr` computes offsets in an address space.
    pub fn index_bits(&self, space: u32) -> u32 {
        self.pointer(space).index_bits
    }

    /// The address space of functions that state none.
    pub fn program_address_space(&self) -> u32 {
        self.program_space
    }

    /// The address space of the stack.
    pub fn alloca_address_space(&self) -> u32 {
        self.alloca_space
    }

    /// The address space in which the target wants new global variables.
    pub fn globals_address_space(&self) -> u32 {
        self.globals_space
    }

    /// The address space that `addrspace("name")` stands for.
    pub(crate) fn named_address_space(&self, name: &str) -> Option<u32> {
        match name {
            "A" => Some(self.alloca_space),
            "G" => Some(self.globals_space),
            "P" => Some(self.program_space),
            _ => self
                .space_names
                .iter()
                .find(|entry| entry.0 == name)
                .map(|entry| entry.1),
        }
    }

    /// An integer with no entry aligns as the next wider one that has one, or else as the widest.
    pub(crate) fn integer_alignment(&self, bits: u32) -> Alignment {
        let entries = &self.integers.0;
        entries[entries
            .partition_point(|entry| entry.0 < bits)
            .min(entries.len() - 1)]
        .1
    }

    pub(crate) fn float_alignment(&self, bits: u32) -> Alignment {
        self.floats
            .get(bits)
            .unwrap_or_else(|| Alignment::natural(bits.into()))
    }

    pub(crate) fn vector_alignment(&self, bits: u64) -> Alignment {
        u32::try_from(bits)
            .ok()
            .and_then(|bits| self.vectors.get(bits))
            .unwrap_or_else(|| Alignment::natural(bits))
    }

    pub(crate) fn pointer_alignment(&self, space: u32) -> Alignment {
        self.pointer(space).alignment
    }

    /// The least alignment of a struct that is not packed.
    pub(crate) fn aggregate_alignment(&self) -> Alignment {
        self.aggregate
    }

    /// Address space 0 always has an entry, sorts first, and stands in for spaces that have none.
    fn pointer(&self, space: u32) -> Pointer {
        self.pointers.get(space).unwrap_or(self.pointers.0[0].1)
    }

    fn apply(&mut self, part: &str) -> Result<(), String> {
        let mut letters = part.chars();
        let letter = letters.next().ok_or("a part between dashes is empty")?;
        let rest = letters.as_str();
        let fields: Vec<&str> = rest.split(':').collect();
        match (letter, &fields[..]) {
            ('e' | 'E', [""]) => self.big_endian = letter == 'E',
            ('P', [space]) => self.program_space = address_space(space)?,
            ('A', [space]) => self.alloca_space = address_space(space)?,
            ('G', [space]) => self.globals_space = address_space(space)?,
            ('S', [stack]) => _ = alignment(stack)?,
            ('F', [function]) if function.starts_with(['i', 'n']) => _ = alignment(&function[1..])?,
            ('m', ["", "e" | "l" | "m" | "o" | "x" | "w" | "a"]) | ('s', _) => {}
            ('n', ["i", spaces @ ..]) if !spaces.is_empty() => {
                for space in spaces {
                    non_integral(address_space(space)?)?;
                }
            }
            ('n', widths) => widths.iter().try_for_each(|bits| width(bits).map(drop))?,
            ('a', [size, abi, preferred @ ..])
                if preferred.len() <= 1 && size.bytes().all(|digit| digit == b'0') =>
            {
                let abi = if number(abi) == Some(0) { "8" } else { abi };
                self.aggregate = alignments(abi, preferred.first())?;
            }
            ('i' | 'f' | 'v', [bits, abi, preferred @ ..]) if preferred.len() <= 1 => {
                let bits = width(bits)?;
                let alignment = alignments(abi, preferred.first())?;
                match letter {
                    'i' if bits == 8 && alignment.abi != 1 => {
                        return Err("i8 must be aligned to 8 bits".into());
                    }
                    'i' => self.integers.set(bits, alignment),
                    'f' => self.floats.set(bits, alignment),
                    _ => self.vectors.set(bits, alignment),
                }
            }
            ('p', [space, bits, abi, optional @ ..]) if optional.len() <= 2 => {
                let space = self.pointer_space(space)?;
                let bits = width(bits)?;
                let index_bits = optional.get(1).map_or(Ok(bits), |index| width(index))?;
                if index_bits > bits {
                    return Err("the index is wider than the pointer".into());
                }
                self.pointers.set(
                    space,
                    Pointer {
                        bits,
                        index_bits,
                        alignment: alignments(abi, optional.first())?,
                    },
                );
            }
            _ => return Err(expected_form(letter)),
        }
        Ok(())
    }

    /// Takes a part that only the releases before [`release::STRICT_LAYOUTS`] may have read.
    fn apply_loosely(&mut self, part: &str) -> Option<()> {
        let fields = Vec::from_iter(part.split(':'));
        let (letter, size) = fields[0].split_at_checked(1)?;
        let mut apply_first = |count: usize| self.apply(&fields.get(..count)?.join(":")).ok();
        match (letter, size, &fields[1..]) {
            // These say nothing.
            ("S", "0", []) | ("F", "i0" | "n0", []) | ("i" | "f" | "v", "0", [_, ..]) => Some(()),
            // What follows the fields that count was skipped.
            ("e" | "E", ..) => self.apply(letter).ok(),
            ("a", _, [_, "0", ..]) => apply_first(2),
            ("a" | "i" | "f" | "v", _, [_, _, _, ..]) => apply_first(3),
            ("p", _, [_, _, _, _, _, ..]) => apply_first(5),
            // An index could be wider than its pointer, and an `i8` aligned to more than a byte.
            ("p", _, [_, _, _, index]) => {
                apply_first(4)?;
                let space = self.pointer_space(size).ok()?;
                let index_bits = width(index).ok()?;
                self.pointers.set(
                    space,
                    Pointer {
                        index_bits,
                        ..self.pointer(space)
                    },
                );
                Some(())
            }
            ("i", "8", [abi, preferred @ ..]) => {
                self.integers
                    .set(8, alignments(abi, preferred.first()).ok()?);
                Some(())
            }
            _ => None,
        }
    }

    /// Reads the `[flags][space][(name)]` that follows a `p`.
    fn pointer_space(&mut self, text: &str) -> Result<u32, String> {
        let unflagged = text.trim_start_matches(['u', 'e']);
        let (digits, name) = unflagged
            .split_once('(')
            .map_or((unflagged, None), |(a, b)| (a, Some(b)));
        let space = if digits.is_empty() {
            0
        } else {
            address_space(digits)?
        };
        if unflagged.len() < text.len() {
            non_integral(space)?;
        }
        if let Some(name) = name {
            let name = name
                .strip_suffix(')')
                .filter(|name| !name.is_empty())
                .ok_or("expected `(name)`")?;
            if matches!(name, "A" | "G" | "P")
                || self
                    .named_address_space(name)
                    .is_some_and(|named| named != space)
            {
                return Err("this address space name is taken".into());
            }
            self.space_names.push((name.into(), space));
        }
        Ok(space)
    }
}

fn non_integral(space: u32) -> Result<(), &'static str> {
    if space == 0 {
        Err("address space 0 cannot be non-integral")
    } else {
        Ok(())
    }
}

fn expected_form(letter: char) -> String {
    let operands = match letter {
        'e' | 'E' => "",
        'P' | 'A' | 'G' => "<address space>",
        'S' => "<alignment>",
        'F' => "<i or n><alignment>",
        'm' => ":<one of e, l, m, o, x, w, a>",
        'a' => ":<alignment>[:<preferred>]",
        'i' | 'f' | 'v' => "<width>:<alignment>[:<preferred>]",
        'p' => "[<address space>]:<width>:<alignment>[:<preferred>[:<index width>]]",
        _ => return "no part starts with this letter".into(),
    };
    format!("expected `{letter}{operands}`")
}

fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn address_space(text: &str) -> Result<u32, &'static str> {
    number(text)
        .filter(|&space| space < 1 << 24)
        .ok_or("an address space is a number below 2^24")
}

fn width(text: &str) -> Result<u32, &'static str> {
    number(text)
        .filter(|bits| (1..1 << 24).contains(bits))
        .ok_or("a width is a number from 1 to 2^24 - 1")
}

/// Reads an alignment in bits and returns it in bytes.
fn alignment(text: &str) -> Result<u64, &'static str> {
    let bits = number(text).filter(|bits| bits.is_power_of_two() && (8..1 << 16).contains(bits));
    bits.map(|bits| u64::from(bits / 8))
        .ok_or("an alignment is a power of two from 8 to 32768 bits")
}

fn alignments(abi: &str, preferred: Option<&&str>) -> Result<Alignment, &'static str> {
    let abi = alignment(abi)?;
    let preferred = preferred.map_or(Ok(abi), |text| alignment(text))?;
    if preferred < abi {
        return Err("the preferred alignment is less than the ABI alignment");
    }
    Ok(Alignment { abi, preferred })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_are_llvms() {
        let valid = "p(foo):64:64 pe1:64:64 pue1:64:64 S8 s0:64:64 a0:0:64 a:0 i32:32768 Fn32 ni:1:10 n8:16 m:x";
        let invalid = "p1(foo):64:64-p2(foo):32:32 p1():64:64 p1(A):64:64 pu:64:64 px1:64:64 S0 a1:0:64 a:0:0 e- ee Fi0 \
            ni ni:0 n0 n i8:16 i32:0 f32:32:16 p:0:8 p:32:32:32:64 m:q v0:8 P G16777216 i32:65536 p:32:32:32:32:32 \
            i32:+32 ve é Fé";
        for text in valid.split(' ') {
            assert_eq!(DataLayout::parse(text).err(), None);
        }
        for text in invalid.split(' ') {
            assert!(DataLayout::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn widths_without_an_entry() {
        let layout = DataLayout::default();
        assert_eq!(layout.integer_alignment(7).abi, 1);
        assert_eq!(
            layout.integer_alignment(256),
            Alignment {
                abi: 4,
                preferred: 8
            }
        );
        assert_eq!(layout.float_alignment(80).abi, 16);
        assert_eq!(layout.vector_alignment(96).abi, 16);
        assert_eq!(layout.pointer_bits(5), 64);
    }

    #[test]
    fn triples_imply_layouts() {
        assert_eq!(
            DataLayout::for_triple("x86_64-unknown-linux-gnu")
                .integer_alignment(128)
                .abi,
            16
        );
        assert_eq!(
            DataLayout::for_triple("i686-linux-gnu")
                .float_alignment(64)
                .abi,
            4
        );
        assert_eq!(
            DataLayout::for_triple("i686-pc-windows-msvc")
                .float_alignment(64)
                .abi,
            8
        );
        assert_eq!(
            DataLayout::for_triple("thumbv7m-none-eabi").pointer_bits(0),
            32
        );
        assert_eq!(
            DataLayout::for_triple("amdgcn-amd-amdhsa").alloca_address_space(),
            5
        );
        assert!(DataLayout::for_triple("powerpc64-linux").is_big_endian());
        assert!(!DataLayout::for_triple("powerpc64le-linux").is_big_endian());
        assert_eq!(
            DataLayout::for_triple("unknown-unknown-unknown"),
            DataLayout::default()
        );
    }
}
