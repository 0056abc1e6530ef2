//! Moves, enums, iterators and unwinding, as rustc lowers them.

use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub enum Token {
    Word(String),
    Number(i64),
}

pub fn tally(text: &str) -> Result<BTreeMap<String, i64>, Token> {
    let token = |piece: &str| piece.parse().map_or_else(|_| Token::Word(piece.to_lowercase()), Token::Number);
    let mut totals = BTreeMap::new();
    let mut current = None;
    for token in text.split_whitespace().map(token) {
        match (token, current.clone()) {
            (Token::Word(word), _) => current = Some(word),
            (Token::Number(number), Some(word)) => *totals.entry(word).or_default() += number,
            (stray, None) => return Err(stray),
        }
    }
    Ok(totals)
}
