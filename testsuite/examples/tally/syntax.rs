//! Tally's syntax: numbers, names and lists in parentheses.

use std::iter::Peekable;

/// A piece of a program.
pub enum Expression {
    Number(i64),
    Name(String),
    /// With the line that it opens on.
    List(Vec<Expression>, u32),
}

/// A name that is being introduced: `x` holds a number, and `(x Node)` points to a struct.
pub struct Declaration<'a> {
    pub name: &'a str,
    pub points_to: Option<&'a str>,
}

/// Reads a whole program. A `;` starts a comment.
pub fn parse(text: &str) -> Result<Vec<Expression>, String> {
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    let tokens = spaced.lines().zip(1..).flat_map(|(line, number)| {
        let code = line.split(';').next().unwrap_or(line);
        code.split_whitespace().map(move |token| (token, number))
    });
    let mut tokens = tokens.peekable();
    let program = sequence(&mut tokens)?;
    tokens
        .next()
        .map_or(Ok(program), |_| Err("a `)` closes nothing".into()))
}

fn sequence<'a>(
    tokens: &mut Peekable<impl Iterator<Item = (&'a str, u32)>>,
) -> Result<Vec<Expression>, String> {
    let mut items = Vec::new();
    while let Some((token, line)) = tokens.next_if(|&(token, _)| token != ")") {
        items.push(match token {
            "(" => {
                let inner = sequence(tokens)?;
                tokens.next().ok_or("a `(` is never closed")?;
                Expression::List(inner, line)
            }
            _ => token
                .parse()
                .map_or_else(|_| Expression::Name(token.into()), Expression::Number),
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
            Self::List(items, _) => items.iter().any(|item| item.mentions(name)),
        }
    }

    pub fn as_name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn as_declaration(&self) -> Result<Declaration<'_>, &'static str> {
        let (name, points_to) = match self {
            Self::List(items, _) if items.len() == 2 => (items[0].as_name(), items[1].as_name()),
            _ => (self.as_name(), None),
        };
        let name = name.ok_or("a declaration is a name, or a name and a struct in parentheses")?;
        Ok(Declaration { name, points_to })
    }
}

pub fn declarations(items: &[Expression]) -> Result<Vec<Declaration<'_>>, &'static str> {
    items.iter().map(Expression::as_declaration).collect()
}
