//! Tally's syntax: numbers, names and lists in parentheses.

use std::iter::Peekable;

/// A piece of a program.
pub enum Expression {
    Number(i64),
    Name(String),
    List(Vec<Expression>),
}

/// Reads a whole program. A `;` starts a comment.
pub fn parse(text: &str) -> Result<Vec<Expression>, String> {
    let code: Vec<_> = text.lines().map(|line| line.split(';').next().unwrap_or(line)).collect();
    let spaced = code.join(" ").replace('(', " ( ").replace(')', " ) ");
    let mut tokens = spaced.split_whitespace().peekable();
    let program = sequence(&mut tokens)?;
    tokens.next().map_or(Ok(program), |_| Err("a `)` closes nothing".into()))
}

fn sequence<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<Vec<Expression>, String> {
    let mut items = Vec::new();
    while let Some(token) = tokens.next_if(|&token| token != ")") {
        items.push(match token {
            "(" => {
                let inner = sequence(tokens)?;
                tokens.next().ok_or("a `(` is never closed")?;
                Expression::List(inner)
            }
            _ => token.parse().map_or_else(|_| Expression::Name(token.into()), Expression::Number),
        });
    }
    Ok(items)
}

impl Expression {
    /// Whether the name occurs anywhere in it.
    pub fn mentions(&self, name: &str) -> bool {
        match self {
            Self::Number(_) => false,
            Self::Name(own) => own == name,
            Self::List(items) => items.iter().any(|item| item.mentions(name)),
        }
    }
}
