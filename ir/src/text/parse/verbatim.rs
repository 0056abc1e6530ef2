//! Reading the entries of a ThinLTO summary, and `uselistorder` directives. Both are kept only to
//! be printed again.

use super::Reader;
use crate::diagnostic::{Code, Result};
use crate::model::function::UseListOrder;
use crate::model::module::{Preamble, SummaryItem};

/// What [`Reader::peek`] gives at the end of a definition.
const END: u8 = 0;

impl Reader<'_> {
    pub fn summary_entry(&mut self, preamble: &mut Preamble) -> Result<()> {
        self.expect(b'^')?;
        let number = self.number()?;
        self.expect(b'=')?;
        let start = self.at;
        let items = self.summary_items(END)?;
        if !matches!(
            *items,
            [
                SummaryItem::Label(_),
                SummaryItem::Number(_) | SummaryItem::Parentheses(_)
            ]
        ) {
            return Err(self
                .error(Code::Syntax, start, "this is not a summary entry")
                .help("write it as in `module: (...)`"));
        }
        preamble.summary.push((number, items));
        Ok(())
    }

    fn summary_items(&mut self, close: u8) -> Result<Box<[SummaryItem]>> {
        let mut items = Vec::new();
        while self.peek() != close {
            let text = |word: &[u8]| word.escape_ascii().to_string().into();
            let start = self.at;
            items.push(match self.peek() {
                b'"' => SummaryItem::String(self.string()?.into()),
                b'-' | b'0'..=b'9' => {
                    let number = self
                        .big_integer()?
                        .ok_or_else(|| self.expected("a number"))?;
                    SummaryItem::Number(number.try_into().map_err(|_| self.too_large(start))?)
                }
                _ if self.eat(b',') => SummaryItem::Comma,
                _ if self.eat(b'^') => SummaryItem::Entry(self.number()?),
                _ if self.eat(b'(') => {
                    SummaryItem::Parentheses(self.nested(|this| this.summary_items(b')'))?)
                }
                _ if self.eat(b'[') => {
                    SummaryItem::Brackets(self.nested(|this| this.summary_items(b']'))?)
                }
                _ => match self.eat_field_name() {
                    Some(name) => SummaryItem::Label(text(name)),
                    None => SummaryItem::Word(
                        self.expect_keyword("a part of a summary entry", |word| Some(text(word)))?,
                    ),
                },
            });
        }
        if close != END {
            self.expect(close)?;
        }
        Ok(items.into())
    }

    /// `uselistorder value, { indexes }` or `uselistorder_bb @function, %block, { indexes }`
    pub fn use_list_order(&mut self) -> Result<UseListOrder> {
        let of_block = self.eat_word("uselistorder_bb");
        let value = if of_block {
            self.block_address(None)?.raw
        } else {
            self.expect_word("uselistorder")?;
            self.typed_constant()?.raw
        };
        let indexes = self.use_list_indexes()?;
        Ok(UseListOrder {
            value,
            of_block,
            indexes,
        })
    }

    /// `, { indexes }`
    pub fn use_list_indexes(&mut self) -> Result<Box<[u32]>> {
        self.expect(b',')?;
        let start = self.at;
        let mut indexes = Vec::<u32>::new();
        self.expect(b'{')?;
        self.list(b'}', |this| this.number().map(|index| indexes.push(index)))?;
        let mut sorted = indexes.clone();
        sorted.sort_unstable();
        if sorted == indexes || sorted.iter().zip(0..).any(|(&index, place)| index != place) {
            let error = self.error_in(
                Code::Syntax,
                self.since(start),
                "these indexes are no new order",
                "",
            );
            return Err(error
                .help("list each number from 0 on once, in an order other than the rising one"));
        }
        Ok(indexes.into())
    }
}
