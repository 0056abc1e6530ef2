//! The outside of a bitcode file: Darwin's wrapper, the magic number, and the blocks at the top
//! level.

use super::bitstream::{Block, Stream};
use super::codes::{block, record};
use super::problem::{At, Result, damaged, require};
use crate::model::release;
use crate::model::release::apple_release;
use bstr::ByteSlice;

pub(super) const MAGIC: &[u8; 4] = b"BC\xc0\xde";

/// The wrapper is five words: this, a version, the offset and size of the stream, and a CPU type.
const WRAPPER_MAGIC: &[u8; 4] = b"\xde\xc0\x17\x0b";
const WRAPPER_BYTES: usize = 20;
/// A wrapped file is padded to a multiple of this many bytes.
const WRAPPER_ALIGNMENT: usize = 16;

pub(super) fn is_bitcode(file: &[u8]) -> bool {
    file.starts_with(MAGIC) || file.starts_with(WRAPPER_MAGIC)
}

/// The stream in a file, and the offset at which it starts.
pub(super) fn unwrap(file: &[u8]) -> Result<(&[u8], usize)> {
    if !file.starts_with(WRAPPER_MAGIC) {
        return Ok((file, 0));
    }
    let [_magic, _version, offset, size, ..] = *file.as_chunks().0 else {
        return Err(damaged("the wrapper is cut short"));
    };
    let [offset, size] = [offset, size].map(|word| u32::from_le_bytes(word) as usize);
    match file.get(offset..).and_then(|rest| rest.get(..size)) {
        Some(stream) => Ok((stream, offset)),
        None => Err(damaged("the file is shorter than its wrapper says")),
    }
}

/// The stream as a file for this target. LLVM wraps it for Apple's systems.
pub(super) fn wrap(stream: Vec<u8>, triple: &[u8]) -> Vec<u8> {
    const SYSTEMS: [&str; 9] = [
        "darwin",
        "macos",
        "ios",
        "tvos",
        "watchos",
        "xros",
        "bridgeos",
        "driverkit",
        "macho",
    ];
    /// Mach-O's number for each architecture, by the start of its name. The first match counts.
    const CPU_TYPES: [(&str, u32); 9] = [
        ("x86_64", 0x0100_0007),
        ("i386", 7),
        ("i686", 7),
        ("arm64", u32::MAX),
        ("arm", 12),
        ("thumb", 12),
        ("powerpc64", 0x0100_0012),
        ("powerpc", 18),
        ("", u32::MAX),
    ];
    let is_apple = |part: &[u8]| SYSTEMS.iter().any(|system| part.starts_with_str(system));
    if !triple.split_str("-").any(is_apple) {
        return stream;
    }
    let cpu_type = CPU_TYPES
        .iter()
        .find(|(start, _)| triple.starts_with_str(start));
    let words = [
        0,
        WRAPPER_BYTES as u32,
        stream.len() as u32,
        cpu_type.map_or(u32::MAX, |(_, number)| *number),
    ];
    let mut file = [
        WRAPPER_MAGIC,
        words.map(u32::to_le_bytes).as_flattened(),
        &stream,
    ]
    .concat();
    file.resize(file.len().next_multiple_of(WRAPPER_ALIGNMENT), 0);
    file
}

/// The blocks at the top level that matter. The symbol table does not, since linkers make it again.
#[derive(Default)]
pub(super) struct Contents {
    pub modules: Vec<Block>,
    /// The names of globals and comdats.
    pub string_table: Option<Block>,
    /// What wrote the file, as in `LLVM22.1.8`.
    pub producer: Option<String>,
}

impl Contents {
    pub fn find(bytes: &[u8]) -> Result<Self> {
        /// What is shorter than the header of a block is padding, which archivers add.
        const BLOCK_HEADER_BYTES: usize = 8;
        require(
            bytes.starts_with(MAGIC),
            "it does not start with the bytes `BC C0 DE`",
        )?;
        let stream = Stream::new(bytes);
        let mut contents = Self::default();
        let mut offset = MAGIC.len();
        while bytes.len() - offset > BLOCK_HEADER_BYTES
            && bytes[offset..].iter().any(|&byte| byte != 0)
        {
            // Files that were joined end to end each start with the magic number.
            if bytes[offset..].starts_with(MAGIC) {
                offset += MAGIC.len();
                continue;
            }
            let found = stream.top_level_block(offset * 8)?;
            match found.id {
                block::IDENTIFICATION => contents.producer = read_producer(&stream, found)?,
                block::MODULE => contents.modules.push(found),
                block::STRING_TABLE => contents.string_table = Some(found),
                _ => {}
            }
            offset = found.end / 8;
        }
        require(
            !contents.modules.is_empty(),
            "the file ends without a module",
        )
        .at(bytes.len() * 8)?;
        Ok(contents)
    }

    /// The release of LLVM that wrote the file, or that its writer was made for.
    pub fn release(&self) -> Option<u32> {
        /// Zig has a writer of its own. Each minor version since 0.12 has come with the next LLVM.
        const ZIG_MINOR_TO_RELEASE: u32 = 5;
        let producer = self.producer.as_deref()?;
        let number_after = |prefix| -> Option<u32> {
            let rest = producer.strip_prefix(prefix)?;
            rest.split(|letter: char| !letter.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        let for_zig = |minor: u32| {
            minor
                .saturating_add(ZIG_MINOR_TO_RELEASE)
                .min(release::REFERENCE)
        };
        number_after("LLVM")
            .or_else(|| number_after("APPLE_1_").map(apple_release))
            .or_else(|| number_after("zig 0.").map(for_zig))
    }

    /// Whether the writer is LLVM's own, of a release whose whole format is known here. Only then
    /// is a file that cannot be read known to be damaged.
    pub fn is_familiar(&self) -> bool {
        let is_llvm = self
            .producer
            .as_ref()
            .is_some_and(|it| it.starts_with("LLVM"));
        is_llvm
            && self
                .release()
                .is_some_and(|release| release <= release::REFERENCE)
    }
}

fn read_producer(stream: &Stream<'_>, identification: Block) -> Result<Option<String>> {
    const LONGEST: usize = 80;
    let mut producer = None;
    stream.for_each_record(identification, |mut entry| {
        match entry.code {
            record::PRODUCER => {
                let text = entry.operands.take_text();
                producer = Some(text[..text.len().min(LONGEST)].escape_ascii().to_string());
            }
            record::EPOCH => require(
                entry.operands.take()? == 0,
                "it is of a later epoch of the format",
            )?,
            _ => {}
        }
        Ok(())
    })?;
    Ok(producer)
}

#[test]
fn only_llvm_itself_is_a_familiar_writer() {
    for (producer, release, is_familiar) in [
        ("LLVM19.1.7", Some(19), true),
        ("LLVM23.0.0git", Some(23), false),
        ("APPLE_1_1700.0.13.3_0", Some(19), false),
        ("zig 0.14.1", Some(19), false),
        ("another compiler", None, false),
    ] {
        let contents = Contents {
            producer: Some(producer.into()),
            ..Contents::default()
        };
        assert_eq!(
            (contents.release(), contents.is_familiar()),
            (release, is_familiar)
        );
    }
}
