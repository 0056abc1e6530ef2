//! The abbreviations of each block. They only make the file smaller: a record that fits none is
//! written in full.

use crate::bitcode::bitstream::Encoding::{Char6, Fixed, Literal, Variable};
use crate::bitcode::bitstream::{Abbreviation, BlockFormat, Encoding};
use crate::bitcode::codes::{block, constant, function, metadata, module, record, ty};
use crate::bitcode::encoding::call_word;

/// A type, a block, or a value that is near.
const NEAR: Encoding = Variable(6);
/// A piece of metadata, of which a module has thousands.
const FAR: Encoding = Variable(9);
const BYTE: Encoding = Fixed(8);
const ALIGNMENT: Encoding = Fixed(3);

/// The formats whose blocks come many times, and are defined once for all.
pub(super) const SHARED: &[&BlockFormat] = &[
    &TYPES,
    &CONSTANTS,
    &METADATA,
    &FUNCTION,
    &VALUE_NAMES,
    &ATTACHMENTS,
];

pub(super) const MODULE: BlockFormat = BlockFormat {
    id: block::MODULE,
    abbreviations: &[
        Abbreviation::with_array(module::FUNCTION, &[Variable(11), NEAR, NEAR], Variable(3)),
        Abbreviation::with_array(module::VARIABLE, &[Variable(11), NEAR, NEAR], Variable(4)),
    ],
};

pub(super) const STRING_TABLE: BlockFormat = BlockFormat {
    id: block::STRING_TABLE,
    abbreviations: &[Abbreviation::with_blob(record::STRING_TABLE, &[])],
};

pub(super) const TYPES: BlockFormat = BlockFormat {
    id: block::TYPES,
    abbreviations: &[
        Abbreviation::with_array(ty::NAME, &[], Char6),
        Abbreviation::with_array(ty::NAME, &[], BYTE),
    ],
};

pub(super) const CONSTANTS: BlockFormat = BlockFormat {
    id: block::CONSTANTS,
    abbreviations: &[
        Abbreviation::new(constant::SET_TYPE, &[NEAR]),
        Abbreviation::new(constant::INT, &[Variable(8)]),
        Abbreviation::new(constant::ZERO, &[]),
        Abbreviation::with_array(constant::AGGREGATE, &[], Variable(8)),
        Abbreviation::with_array(constant::C_STRING, &[], Fixed(7)),
        Abbreviation::with_array(constant::C_STRING, &[], BYTE),
        Abbreviation::with_array(constant::STRING, &[], BYTE),
    ],
};

pub(super) const METADATA: BlockFormat = BlockFormat {
    id: block::METADATA,
    abbreviations: &[
        Abbreviation::with_blob(metadata::STRINGS, &[NEAR, NEAR]),
        Abbreviation::new(metadata::VALUE, &[NEAR, Variable(8)]),
        Abbreviation::new(
            metadata::LOCATION,
            &[Fixed(1), Variable(7), NEAR, FAR, NEAR, Literal(0)],
        ),
    ],
};

pub(super) const FUNCTION: BlockFormat = BlockFormat {
    id: block::FUNCTION,
    // The commonest come first, since the list is searched in order.
    abbreviations: &[
        Abbreviation::new(function::LOAD, &[NEAR, Variable(4), ALIGNMENT, Literal(0)]),
        Abbreviation::new(function::LOCATION, &[Variable(7), NEAR, FAR, Literal(0)]),
        Abbreviation::new(function::LOCATION, &[Variable(7), NEAR, FAR, FAR]),
        Abbreviation::new(function::STORE, &[NEAR, NEAR, ALIGNMENT, Literal(0)]),
        Abbreviation::new(function::BR, &[NEAR]),
        Abbreviation::new(function::BR, &[NEAR, NEAR, Variable(3)]),
        Abbreviation::with_array(function::GEP, &[Fixed(3), NEAR], NEAR),
        Abbreviation::with_array(
            function::CALL,
            &[NEAR, Literal(call_word::HAS_FUNCTION_TYPE)],
            NEAR,
        ),
        Abbreviation::new(function::SAME_LOCATION, &[]),
        Abbreviation::new(
            function::ALLOCA,
            &[NEAR, Variable(4), Variable(8), Fixed(7)],
        ),
        Abbreviation::new(function::COMPARE, &[NEAR, NEAR, Fixed(6)]),
        Abbreviation::new(function::CAST, &[NEAR, Variable(4), Fixed(4)]),
        Abbreviation::new(function::BINARY, &[NEAR, NEAR, Fixed(4)]),
        Abbreviation::new(function::BINARY, &[NEAR, NEAR, Fixed(4), Fixed(2)]),
        Abbreviation::with_array(function::PHI, &[], NEAR),
        Abbreviation::new(function::DEBUG_VALUE_SIMPLE, &[FAR, FAR, FAR, NEAR]),
        Abbreviation::new(function::RET, &[]),
        Abbreviation::new(function::RET, &[NEAR]),
        Abbreviation::new(function::UNREACHABLE, &[]),
    ],
};

pub(super) const VALUE_NAMES: BlockFormat = BlockFormat {
    id: block::VALUE_NAMES,
    abbreviations: &[
        Abbreviation::with_array(record::VALUE_NAME, &[Variable(8)], Char6),
        Abbreviation::with_array(record::BLOCK_NAME, &[Variable(8)], Char6),
        Abbreviation::with_array(record::VALUE_NAME, &[Variable(8)], BYTE),
        Abbreviation::with_array(record::BLOCK_NAME, &[Variable(8)], BYTE),
    ],
};

pub(super) const ATTACHMENTS: BlockFormat = BlockFormat {
    id: block::ATTACHMENTS,
    abbreviations: &[Abbreviation::new(
        record::ATTACHMENT,
        &[NEAR, Variable(4), NEAR],
    )],
};
