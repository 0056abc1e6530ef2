//! The numbers of blocks, and of the records in each, with what a record holds.
//!
//! In an instruction, `value` counts back from the number that the instruction would get. `typed`
//! is a `value` that is followed by its type if it is not yet defined. `id` is an absolute number.

/// The kinds of block.
pub(super) mod block {
    pub const BLOCK_INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const VALUE_NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const THIN_LTO_SUMMARY: u64 = 20;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRING_TABLE: u64 = 23;
    pub const FULL_LTO_SUMMARY: u64 = 24;
    pub const SYNC_SCOPES: u64 = 26;
}

/// The records of the blocks that have only one or two kinds.
pub(super) mod record {
    /// `[block]`
    pub const SET_BLOCK: u64 = 1;
    /// `[chars]`
    pub const PRODUCER: u64 = 1;
    /// `[epoch]`
    pub const EPOCH: u64 = 2;
    /// `[groups]`
    pub const ATTRIBUTE_LIST: u64 = 2;
    /// `[id, place, attributes]`
    pub const ATTRIBUTE_GROUP: u64 = 3;
    /// `[id, chars]`
    pub const VALUE_NAME: u64 = 1;
    /// `[block, chars]`
    pub const BLOCK_NAME: u64 = 2;
    /// `[instruction?, (kind, node)*]`
    pub const ATTACHMENT: u64 = 11;
    /// `[chars]`
    pub const BUNDLE_TAG: u64 = 1;
    /// `[id, chars]`
    pub const METADATA_KIND: u64 = 6;
    /// `[blob]`
    pub const STRING_TABLE: u64 = 1;
    /// `[chars]`
    pub const SYNC_SCOPE: u64 = 1;
}

/// The records of the module block. A name is an offset and a length in the string table.
pub(super) mod module {
    /// `[version]`
    pub const VERSION: u64 = 1;
    /// `[chars]`
    pub const TRIPLE: u64 = 2;
    /// `[chars]`
    pub const DATA_LAYOUT: u64 = 3;
    /// `[chars]`
    pub const ASSEMBLY: u64 = 4;
    /// `[chars]`
    pub const SECTION_NAME: u64 = 5;
    /// `[name, type, flags, initializer, ...]`
    pub const VARIABLE: u64 = 7;
    /// `[name, type, convention, is declaration, ...]`
    pub const FUNCTION: u64 = 8;
    /// `[chars]`
    pub const GC_NAME: u64 = 11;
    /// `[name, kind]`
    pub const COMDAT: u64 = 12;
    /// `[offset]`
    pub const NAMES_OFFSET: u64 = 13;
    /// `[name, type, address space, target, ...]`
    pub const ALIAS: u64 = 14;
    /// `[chars]`
    pub const SOURCE_FILENAME: u64 = 16;
    /// `[five words]`
    pub const HASH: u64 = 17;
    /// `[name, type, address space, resolver, ...]`
    pub const IFUNC: u64 = 18;
}

/// How one attribute of a group is written.
pub(super) mod attribute {
    /// `[kind]`
    pub const FLAG: u64 = 0;
    /// `[kind, number]`
    pub const INT: u64 = 1;
    /// `[chars, 0]`
    pub const KEY: u64 = 3;
    /// `[chars, 0, chars, 0]`
    pub const KEY_VALUE: u64 = 4;
    /// `[kind, type]`
    pub const TYPE: u64 = 6;
    /// `[kind, bits, range]`
    pub const RANGE: u64 = 7;
    /// `[kind, count, bits, ranges]`
    pub const RANGES: u64 = 8;
}

/// The records of the type table. Those of the types without parts are in [`super::encoding`].
pub(super) mod ty {
    /// `[count]`
    pub const COUNT: u64 = 1;
    /// `[0]`
    pub const OPAQUE: u64 = 6;
    /// `[bits]`
    pub const INT: u64 = 7;
    /// `[pointee, address space]`
    pub const TYPED_POINTER: u64 = 8;
    /// `[length, element]`
    pub const ARRAY: u64 = 11;
    /// `[length, element, is scalable?]`
    pub const VECTOR: u64 = 12;
    /// `[is packed, fields]`
    pub const LITERAL_STRUCT: u64 = 18;
    /// `[chars]`
    pub const NAME: u64 = 19;
    /// `[is packed, fields]`
    pub const NAMED_STRUCT: u64 = 20;
    /// `[is variadic, result, parameters]`
    pub const FUNCTION: u64 = 21;
    /// `[address space]`
    pub const POINTER: u64 = 25;
    /// `[count of types, types, integers]`
    pub const TARGET: u64 = 26;
}

/// The records of a block of constants. Each but the first defines a value of the current type.
pub(super) mod constant {
    /// `[type]`
    pub const SET_TYPE: u64 = 1;
    pub const ZERO: u64 = 2;
    pub const UNDEF: u64 = 3;
    /// `[signed]`
    pub const INT: u64 = 4;
    /// `[signed words]`
    pub const WIDE_INT: u64 = 5;
    /// `[words]`
    pub const FLOAT: u64 = 6;
    /// `[ids]`
    pub const AGGREGATE: u64 = 7;
    /// `[chars]`
    pub const STRING: u64 = 8;
    /// `[chars but the last, which is zero]`
    pub const C_STRING: u64 = 9;
    /// `[operator, id, id, flags?]`
    pub const BINARY: u64 = 10;
    /// `[operator, type, id]`
    pub const CAST: u64 = 11;
    /// `[source type, (type, id)*]`
    pub const PLAIN_GEP: u64 = 12;
    /// `[id, id, id]`
    pub const SELECT: u64 = 13;
    /// `[type, id, type, id]`
    pub const EXTRACT_ELEMENT: u64 = 14;
    /// `[id, id, type, id]`
    pub const INSERT_ELEMENT: u64 = 15;
    /// `[id, id, id]`
    pub const SHUFFLE: u64 = 16;
    /// `[type, id, id, predicate]`
    pub const COMPARE: u64 = 17;
    /// `[type, id, id, id]`
    pub const RESIZING_SHUFFLE: u64 = 19;
    /// `[source type, (type, id)*]`
    pub const IN_BOUNDS_GEP: u64 = 20;
    /// `[type, id, block]`
    pub const BLOCK_ADDRESS: u64 = 21;
    /// `[elements]`
    pub const DATA: u64 = 22;
    /// `[source type, index * 2 + is in bounds, (type, id)*]`
    pub const GEP_WITH_RANGE_INDEX: u64 = 24;
    /// `[0, id]`
    pub const NEGATE: u64 = 25;
    pub const POISON: u64 = 26;
    /// `[type, id]`
    pub const DSO_LOCAL_EQUIVALENT: u64 = 27;
    /// `[type, id]`
    pub const NO_CFI: u64 = 29;
    /// `[function type, flags, length, chars, length, chars]`
    pub const INLINE_ASM: u64 = 30;
    /// `[source type, flags, bits, range, (type, id)*]`
    pub const GEP_WITH_RANGE: u64 = 31;
    /// `[source type, flags, (type, id)*]`
    pub const GEP: u64 = 32;
    /// `[four ids]`
    pub const PTR_AUTH: u64 = 33;
    /// `[five ids]`
    pub const PTR_AUTH_WITH_SYMBOL: u64 = 34;
}

/// The records of a metadata block. Those of debug-info nodes are in [`super::node_layouts`].
pub(super) mod metadata {
    /// `[chars]`
    pub const STRING: u64 = 1;
    /// `[type, id]`
    pub const VALUE: u64 = 2;
    /// `[(id + 1)*]`
    pub const TUPLE: u64 = 3;
    /// `[chars]`
    pub const NAME: u64 = 4;
    /// `[(id + 1)*]`
    pub const DISTINCT_TUPLE: u64 = 5;
    /// `[is distinct, line, column, scope, inlined at + 1, ...]`
    pub const LOCATION: u64 = 7;
    /// `[ids]`
    pub const NAMED_LIST: u64 = 10;
    /// `[is distinct, tag, 0, header + 1, (id + 1)*]`
    pub const GENERIC: u64 = 12;
    /// `[version, elements]`
    pub const EXPRESSION: u64 = 29;
    /// `[count, offset of the chars, blob of lengths and chars]`
    pub const STRINGS: u64 = 35;
    /// `[id, (kind, node)*]`
    pub const GLOBAL_ATTACHMENT: u64 = 36;
    /// `[offset]`
    pub const INDEX_OFFSET: u64 = 38;
    /// `[offsets]`
    pub const INDEX: u64 = 39;
    /// `[ids]`
    pub const ARG_LIST: u64 = 46;
}

/// The records of a function block.
pub(super) mod function {
    /// `[count]`
    pub const BLOCK_COUNT: u64 = 1;
    /// `[typed, value, operator, flags?]`
    pub const BINARY: u64 = 2;
    /// `[typed, type, operator, flags?]`
    pub const CAST: u64 = 3;
    /// `[typed, typed]`
    pub const EXTRACT_ELEMENT: u64 = 6;
    /// `[typed, value, typed]`
    pub const INSERT_ELEMENT: u64 = 7;
    /// `[typed, value, typed]`
    pub const SHUFFLE: u64 = 8;
    /// `[typed?]`
    pub const RET: u64 = 10;
    /// `[block, (block, value)?]`
    pub const BR: u64 = 11;
    /// `[type, value, block, (id, block)*]`
    pub const SWITCH: u64 = 12;
    /// `[attributes, convention, block, block, function type, typed, arguments]`
    pub const INVOKE: u64 = 13;
    pub const UNREACHABLE: u64 = 15;
    /// `[type, (signed value, block)*, flags?]`
    pub const PHI: u64 = 16;
    /// `[type, type of the count, id, alignment and flags, address space?]`
    pub const ALLOCA: u64 = 19;
    /// `[typed, type, alignment, is volatile]`
    pub const LOAD: u64 = 20;
    /// `[type, value, type]`
    pub const VA_ARG: u64 = 23;
    /// `[typed, indices]`
    pub const EXTRACT_VALUE: u64 = 26;
    /// `[typed, typed, indices]`
    pub const INSERT_VALUE: u64 = 27;
    /// `[typed, value, predicate, flags?]`
    pub const COMPARE: u64 = 28;
    /// `[typed, value, typed condition, flags?]`
    pub const SELECT: u64 = 29;
    /// `[type, value, blocks]`
    pub const INDIRECT_BR: u64 = 31;
    pub const SAME_LOCATION: u64 = 33;
    /// `[attributes, convention and marks, flags?, function type, typed, arguments]`
    pub const CALL: u64 = 34;
    /// `[line, column, scope + 1, inlined at + 1, is implicit?, atom group?, atom rank?]`
    pub const LOCATION: u64 = 35;
    /// `[ordering, scope]`
    pub const FENCE: u64 = 36;
    /// `[typed]`
    pub const RESUME: u64 = 39;
    /// `[as a load, ordering, scope]`
    pub const ATOMIC_LOAD: u64 = 41;
    /// `[flags, source type, typed*]`
    pub const GEP: u64 = 43;
    /// `[typed pointer, typed, alignment, is volatile]`
    pub const STORE: u64 = 44;
    /// `[as a store, ordering, scope]`
    pub const ATOMIC_STORE: u64 = 45;
    /// `[typed, typed, value, is volatile, ordering, scope, failure ordering, is weak, alignment]`
    pub const CMP_XCHG: u64 = 46;
    /// `[type, is cleanup, count, (is filter, typed)*]`
    pub const LANDING_PAD: u64 = 47;
    /// `[value, block?]`
    pub const CLEANUP_RET: u64 = 48;
    /// `[value, block]`
    pub const CATCH_RET: u64 = 49;
    /// `[value, count, typed*]`
    pub const CATCH_PAD: u64 = 50;
    /// `[value, count, typed*]`
    pub const CLEANUP_PAD: u64 = 51;
    /// `[value, count, blocks, unwind block?]`
    pub const CATCH_SWITCH: u64 = 52;
    /// `[tag, typed*]`
    pub const BUNDLE: u64 = 55;
    /// `[typed, 0, flags?]`
    pub const NEGATE: u64 = 56;
    /// `[attributes, convention, block, count, blocks, function type, typed, arguments]`
    pub const CALL_BR: u64 = 57;
    /// `[typed]`
    pub const FREEZE: u64 = 58;
    /// `[typed, typed, operation, is volatile, ordering, scope, alignment]`
    pub const ATOMIC_RMW: u64 = 59;
    /// `[ids]`
    pub const BLOCK_ADDRESS_USERS: u64 = 60;
    /// `[location, variable, expression, typed]`
    pub const DEBUG_VALUE_SIMPLE: u64 = 64;
}
