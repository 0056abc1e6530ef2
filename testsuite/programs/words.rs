//! Moves, enums, iterators and unwinding, as rustc lowers them.

use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub enum Token {
    Word(String),
    Number(i64),
}

#[inline(never)]
pub fn depth(text: &[u8]) -> i32 {
    let (mut depth, mut at) = (0, 0);
    while at < text.len() {
        depth += if text[at] == b'(' { 1 } else { -1 };
        at += 1;
    }
    depth
}

pub fn tally(text: &str) -> Result<BTreeMap<String, i64>, Token> {
    let token = |piece: &str| piece.parse().map_or_else(|_| Token::Word(piece.to_lowercase()), Token::Number);
    let (mut totals, mut current) = (BTreeMap::new(), None);
    for token in text.split_whitespace().map(token) {
        match (token, current.clone()) {
            (Token::Word(word), _) => current = Some(word),
            (Token::Number(number), Some(word)) => *totals.entry(word).or_default() += number,
            (stray, None) => return Err(stray),
        }
    }
    Ok(totals)
}
