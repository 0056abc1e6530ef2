//! Telling the operations of a `!DIExpression` from their arguments.

use super::{DebugKeyword, Family, FieldValue, operation};

impl DebugKeyword {
    /// How many numbers follow this operation.
    fn argument_count(self) -> usize {
        match self.keyword().trim_start_matches("DW_OP_") {
            "LLVM_fragment"
            | "LLVM_convert"
            | "LLVM_extract_bits_sext"
            | "LLVM_extract_bits_zext"
            | "bregx" => 2,
            "LLVM_entry_value" | "LLVM_arg" | "LLVM_tag_offset" | "constu" | "consts"
            | "plus_uconst" | "regx" | "deref_size" => 1,
            name if name.starts_with("breg") => 1,
            _ => 0,
        }
    }
}

/// The numbers of an expression as LLVM prints them: operations and encodings by name, and other
/// arguments as numbers.
pub(crate) fn expression_elements(numbers: &[u64]) -> impl Iterator<Item = FieldValue> {
    let mut current = 0;
    let mut arguments_left = 0;
    numbers.iter().map(move |&number| {
        let keyword = if arguments_left == 0 {
            let found = Family::Operation.find(number);
            current = number;
            arguments_left = found.map_or(0, DebugKeyword::argument_count);
            found
        } else {
            arguments_left -= 1;
            let is_encoding = current == operation::CONVERT && arguments_left == 0;
            Family::Encoding.find(number).filter(|_| is_encoding)
        };
        keyword.map_or(number.into(), FieldValue::Keyword)
    })
}
