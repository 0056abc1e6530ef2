//! Reading the fields of debug-info nodes.

use super::Reader;
use super::lexical::is_name_byte;
use crate::diagnostic::{Code, Result};
use crate::model::metadata::{Entry, Family, FieldRow, FieldType};
use crate::{DebugKeyword, Field, FieldValue, NodeKind};

impl Reader<'_> {
    /// `name: value`. `seen` has a bit for the rank of each field that the node has had so far.
    #[inline]
    pub fn field(&mut self, kind: NodeKind, seen: &mut u32) -> Result<Entry> {
        let start = self.at;
        let name = self
            .eat_field_name()
            .ok_or_else(|| self.expected("a field, as in `name:`"))?;
        let rank = Field::from_keyword(name)
            .and_then(|field| kind.rank(field))
            .ok_or_else(|| self.unknown_field(kind, name, start))?;
        let FieldRow { field, ty, .. } = kind.rows()[rank];
        if *seen >> rank & 1 != 0 {
            let message = format!("`{field}` is given twice");
            return Err(self
                .error(Code::InvalidMetadata, start, message)
                .help("keep one"));
        }
        *seen |= 1 << rank;
        // Most fields are references and strings, which need no further check.
        let entry = match (self.peek(), ty) {
            (b'!', FieldType::Ref | FieldType::NonNull) => Entry::metadata(self.metadata()?),
            (b'"', FieldType::Text) => {
                Entry::metadata(self.module.metadata_string(self.string()?).stored())
            }
            _ => self.checked_field(kind, field, ty)?,
        };
        Ok(entry.ranked(rank))
    }

    #[inline]
    fn checked_field(&mut self, kind: NodeKind, field: Field, ty: FieldType) -> Result<Entry> {
        let start = self.at;
        let is_string = self.peek() == b'"';
        let value = self.field_value(ty)?;
        let wanted = match ty.refuses(value, is_string) {
            Some(wanted) => wanted,
            None if is_string && ty != FieldType::Text => {
                "metadata; a string is written `!\"...\"`".into()
            }
            None => return Ok(self.module.pack(value)),
        };
        let message = format!("`{field}` of !{kind} cannot have this value");
        Err(self
            .error(Code::InvalidMetadata, start, message)
            .help(format!("it must be {wanted}")))
    }

    #[inline]
    fn field_value(&mut self, ty: FieldType) -> Result<FieldValue> {
        let module = self.module;
        if let FieldType::Flags(family) = ty {
            return self.debug_flags(family);
        }
        Ok(match self.peek() {
            b'!' if ty != FieldType::List => module.metadata(self.metadata()?).into(),
            b'"' => module.metadata_string(self.string()?).into(),
            b'0'..=b'9' | b'-' => self.field_number()?,
            b'{' if ty == FieldType::List => module
                .metadata(module.add_node(self.nested(|this| this.tuple(false))?))
                .into(),
            b'A'..=b'Z' => self.debug_keyword(ty)?.into(),
            _ if self.eat_word("true") => true.into(),
            _ if self.eat_word("false") => false.into(),
            b'u' | b's' if self.byte(self.at + 1) == b'0' => self.field_number()?,
            _ if ty == FieldType::List => return Err(self.expected("`{`")),
            _ => module.metadata(self.metadata_or_null()?).into(),
        })
    }

    #[inline]
    fn field_number(&mut self) -> Result<FieldValue> {
        if let Some((number, end)) = self
            .digits(self.at)
            .filter(|&(_, end)| !is_name_byte(self.byte(end)))
        {
            self.finish(end);
            return Ok(number.into());
        }
        let number = self
            .big_integer()?
            .ok_or_else(|| self.expected("a number"))?;
        Ok(self.module.big_field(number))
    }

    #[inline]
    fn debug_keyword(&mut self, ty: FieldType) -> Result<DebugKeyword> {
        self.eat_keyword(DebugKeyword::from_keyword)
            .ok_or_else(|| self.unknown_debug_keyword(ty))
    }

    fn debug_flags(&mut self, family: Family) -> Result<FieldValue> {
        let mut bits = 0u32;
        loop {
            let start = self.at;
            bits |= match self.peek() {
                b'0'..=b'9' => self.number()?,
                _ => match self.debug_keyword(FieldType::Flags(family))? {
                    flag if flag.family() == family => flag.number(),
                    _ => {
                        return Err(self
                            .error(
                                Code::InvalidMetadata,
                                start,
                                "this is not a flag of this field",
                            )
                            .help("`flags` takes DIFlag names, and `spFlags` DISPFlag names"));
                    }
                },
            };
            if !self.eat(b'|') {
                return Ok(bits.into());
            }
        }
    }

    pub fn expression_element(&mut self) -> Result<Entry> {
        let is_element =
            |word: &DebugKeyword| matches!(word.family(), Family::Operation | Family::Encoding);
        let value = match self.peek() {
            b'D' => self
                .expect_keyword("a DWARF operation", |word| {
                    DebugKeyword::from_keyword(word).filter(is_element)
                })?
                .into(),
            _ => self.number::<u64>()?.into(),
        };
        Ok(self.module.pack(value))
    }
}
