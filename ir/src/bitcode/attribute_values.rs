//! The attributes whose argument is a list of words or a pair in text, and one number in bitcode.

use super::problem::{Result, unknown};
use crate::model::attribute::{ALLOCATION_KINDS, Argument, FLOAT_CLASS_MASKS, Term};
use crate::{Attribute, AttributeKind, Attributes, Captures, MemoryLocation};
use bstr::ByteSlice;

/// The second half of `allocsize` where it has one parameter.
const NO_PARAMETER: u32 = u32::MAX;
const SYNC_TABLES: u64 = 1;
const ASYNC_TABLES: u64 = 2;

/// The words of `memory(...)`, in the order of their numbers: a bit for reading and one for
/// writing.
const ACCESSES: [&str; 4] = ["none", "read", "write", "readwrite"];
const ACCESS_BITS: usize = 2;
const MEMORY_VERSION_SHIFT: u32 = 56;
/// What a pointer may leave in the result takes the lower bits, and all else those above.
const CAPTURES_BITS: u32 = 4;

/// The version of `memory(...)` in a release, and the locations that it tells apart, lowest bits
/// first.
fn memory_format(release: u32) -> (u64, &'static [MemoryLocation]) {
    use MemoryLocation::*;
    match release {
        ..=20 => (0, &[Argument, Inaccessible, Other]),
        21 => (1, &[Argument, Inaccessible, Errno, Other]),
        _ => (1, &MemoryLocation::ALL),
    }
}

/// The number for an attribute that is written as one. There is none if the release cannot express
/// it.
pub(super) fn encode(kind: AttributeKind, attribute: &Attribute, release: u32) -> Option<u64> {
    let alone = || Attributes::from_iter([attribute.clone()]);
    let has_word = |word| attribute.terms().iter().any(|term| term.word == word);
    Some(match (kind, &attribute.argument) {
        (AttributeKind::Memory, _) => encode_memory(&alone(), release)?,
        (AttributeKind::Captures, _) => {
            u64::from(alone().captures().0) << CAPTURES_BITS
                | u64::from(alone().captures_in_result().0)
        }
        (AttributeKind::NoFPClass, _) => {
            let listed = FLOAT_CLASS_MASKS.iter().filter(|(word, _)| has_word(*word));
            listed.fold(0, |mask, &(_, classes)| mask | u64::from(classes))
        }
        (AttributeKind::UWTable, _) if has_word("sync") => SYNC_TABLES,
        (AttributeKind::UWTable, _) => ASYNC_TABLES,
        (AttributeKind::AllocKind, Argument::Text(list)) => {
            let is_listed =
                |word: &str| list.split_str(",").any(|listed| listed == word.as_bytes());
            let bits = (0..)
                .zip(ALLOCATION_KINDS)
                .filter(|(_, word)| is_listed(word));
            bits.fold(0, |mask, (bit, _)| mask | 1 << bit)
        }
        (AttributeKind::AllocSize, &Argument::Pair(size, count)) => {
            pair(size, count.unwrap_or(NO_PARAMETER))
        }
        (AttributeKind::VScaleRange, &Argument::Pair(least, most)) => {
            pair(least, most.unwrap_or(least))
        }
        // This takes a size only after the known format.
        (AttributeKind::DeadOnReturn, _) => return None,
        (_, &Argument::Int(number)) => number,
        _ => return None,
    })
}

/// The argument that a number stands for, as LLVM prints it. `release` is the one that wrote it.
pub(super) fn decode(kind: AttributeKind, number: u64, release: u32) -> Result<Argument> {
    use AttributeKind::*;
    let first = (number >> 32) as u32;
    let second = number as u32;
    let argument = match kind {
        Memory => decode_memory(number, release),
        Captures => decode_captures(number),
        NoFPClass => decode_float_classes(number),
        UWTable if number == SYNC_TABLES => Some(Argument::Terms([Term::new(None, "sync")].into())),
        UWTable if number == ASYNC_TABLES => Some(Argument::None),
        AllocKind if number >> ALLOCATION_KINDS.len() == 0 => {
            let listed = (0..)
                .zip(ALLOCATION_KINDS)
                .filter(|(bit, _)| number >> bit & 1 == 1);
            Some(Argument::Text(
                bstr::join(",", listed.map(|(_, word)| word)).into(),
            ))
        }
        AllocSize => Some(Argument::Pair(
            first,
            (second != NO_PARAMETER).then_some(second),
        )),
        VScaleRange => Some(Argument::Pair(first, Some(second))),
        Alignment | StackAlignment => {
            let is_alignment =
                number.is_power_of_two() && number <= crate::support::limits::MAX_ALIGNMENT;
            is_alignment.then_some(Argument::Int(number))
        }
        Dereferenceable | DereferenceableOrNull => Some(Argument::Int(number)),
        _ => None,
    };
    argument.ok_or_else(|| unknown(&format!("argument of `{kind}`"), number))
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

fn encode_memory(attributes: &Attributes, release: u32) -> Option<u64> {
    let (version, locations) = memory_format(release);
    let other = attributes.memory_at(MemoryLocation::Other);
    let mut number = version << MEMORY_VERSION_SHIFT;
    for location in MemoryLocation::ALL {
        let access = attributes.memory_at(location);
        let bits = u64::from(access.reads()) | u64::from(access.writes()) << 1;
        match locations.iter().position(|&known| known == location) {
            Some(at) => number |= bits << (ACCESS_BITS * at),
            None if access == other => {}
            None => return None,
        }
    }
    Some(number)
}

fn decode_memory(number: u64, release: u32) -> Option<Argument> {
    let locations = match number >> MEMORY_VERSION_SHIFT {
        0 => memory_format(20).1,
        1 => memory_format(release.max(21)).1,
        _ => return None,
    };
    let accesses = number & ((1 << MEMORY_VERSION_SHIFT) - 1);
    if accesses >> (ACCESS_BITS * locations.len()) != 0 {
        return None;
    }
    let mut by_location = (0..).zip(locations).map(|(at, &location)| {
        (
            location,
            ACCESSES[(accesses >> (ACCESS_BITS * at)) as usize % ACCESSES.len()],
        )
    });

    // The access to other memory is the default, and goes without saying if it is `none`.
    let exceptions = by_location.clone();
    let (_, default) = by_location.find(|&(location, _)| location == MemoryLocation::Other)?;
    let mut terms = Vec::new();
    if default != "none" || accesses == 0 {
        terms.push(Term::new(None, default));
    }
    for (location, access) in exceptions.filter(|&(_, access)| access != default) {
        terms.push(Term::new(location.label(), access));
    }
    Some(Argument::Terms(terms.into()))
}

fn decode_captures(number: u64) -> Option<Argument> {
    let number = u8::try_from(number).ok()?;
    let elsewhere = Captures(number >> CAPTURES_BITS);
    let in_result = Captures(number & ((1 << CAPTURES_BITS) - 1));
    let mut terms = Vec::new();
    if !elsewhere.is_none() || elsewhere == in_result {
        push_captures(elsewhere, None, &mut terms)?;
    }
    if elsewhere != in_result {
        push_captures(in_result, Some("ret"), &mut terms)?;
    }
    Some(Argument::Terms(terms.into()))
}

/// Lists the parts, with `label` before the first. Fails if some bits stand for no part.
fn push_captures(
    mut captures: Captures,
    mut label: Option<&'static str>,
    terms: &mut Vec<Term>,
) -> Option<()> {
    if captures.is_none() {
        terms.push(Term::new(label, "none"));
    }
    for (word, part) in Captures::WORDS {
        if captures.contains(part) {
            terms.push(Term::new(label.take(), word));
            captures.0 &= !part.0;
        }
    }
    captures.is_none().then_some(())
}

fn decode_float_classes(number: u64) -> Option<Argument> {
    let mut unlisted = u32::try_from(number).ok()?;
    let mut terms = Vec::new();
    for (word, classes) in FLOAT_CLASS_MASKS {
        if unlisted & classes == classes {
            terms.push(Term::new(None, word));
            unlisted &= !classes;
        }
    }
    (unlisted == 0 && !terms.is_empty()).then(|| Argument::Terms(terms.into()))
}
