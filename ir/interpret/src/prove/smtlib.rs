//! Putting a formula to another solver, in the logic QF_BV of SMT-LIB 2.

use irpipe_ir::semantics::fold::Integer;
use num_bigint::BigInt;

use super::solver::{Answer, ExternalSolver, Model};
use super::term::{Node, Operator, Term, Terms};

pub(super) fn solve(terms: &Terms, formula: Term, solver: ExternalSolver<'_>) -> Answer {
    let output = solver(&script(terms, formula)).unwrap_or_default();
    let mut words = output
        .split(|letter: char| letter.is_whitespace() || "()".contains(letter))
        .filter(|word| !word.is_empty());
    // After `unsat` a solver complains that it has no values to give.
    match words.next() {
        Some("unsat") => Answer::Impossible,
        Some("sat") => read_model(terms, words).map_or(Answer::Unknown, Answer::Found),
        _ => Answer::Unknown,
    }
}

fn name(term: Term) -> String {
    format!("t{}", term.0)
}

fn script(terms: &Terms, formula: Term) -> String {
    let mut text = String::from("(set-option :produce-models true)\n(set-logic QF_BV)\n");
    let mut variables = Vec::new();
    for term in terms.reachable(&[formula], |_| true) {
        let head = format!("{} () (_ BitVec {})", name(term), terms.width(term));
        match definition(terms, term) {
            Some(body) => text += &format!("(define-fun {head} {body})\n"),
            None => {
                text += &format!("(declare-fun {head})\n");
                variables.push(name(term));
            }
        }
    }
    text += &format!("(assert (= {} #b1))\n(check-sat)\n", name(formula));
    text + &format!("(get-value ({}))\n(exit)\n", variables.join(" "))
}

/// A variable has none.
fn definition(terms: &Terms, term: Term) -> Option<String> {
    let width = terms.width(term);
    Some(match terms.node(term) {
        Node::Variable { .. } => return None,
        Node::Constant(number) => format!("(_ bv{number} {width})"),
        Node::Not(a) => format!("(bvnot {})", name(a)),
        Node::Binary(operator, a, b) => {
            let applied = format!("({} {} {})", symbol(operator), name(a), name(b));
            match operator {
                Operator::Equal | Operator::Less => format!("(ite {applied} #b1 #b0)"),
                _ => applied,
            }
        }
        Node::Select(condition, a, b) => {
            format!("(ite (= {} #b1) {} {})", name(condition), name(a), name(b))
        }
        Node::Extract { from, lowest } => {
            format!(
                "((_ extract {} {lowest}) {})",
                lowest + width - 1,
                name(from)
            )
        }
        Node::SignExtend(a) => format!("((_ sign_extend {}) {})", width - terms.width(a), name(a)),
    })
}

fn symbol(operator: Operator) -> &'static str {
    match operator {
        Operator::And => "bvand",
        Operator::Or => "bvor",
        Operator::Xor => "bvxor",
        Operator::Add => "bvadd",
        Operator::Sub => "bvsub",
        Operator::Mul => "bvmul",
        Operator::UDiv => "bvudiv",
        Operator::URem => "bvurem",
        Operator::Shl => "bvshl",
        Operator::LShr => "bvlshr",
        Operator::AShr => "bvashr",
        Operator::Equal => "=",
        Operator::Less => "bvult",
        Operator::Concat => "concat",
    }
}

/// Reads the words of `((t4 #b101) (t7 #x1f) (t9 (_ bv5 3)))`.
fn read_model<'w>(terms: &Terms, mut words: impl Iterator<Item = &'w str>) -> Option<Model> {
    let mut model = Model::default();
    while let Some(variable) = words.next() {
        let variable = Term(variable.strip_prefix('t')?.parse().ok()?);
        if variable.0 as usize >= terms.count() {
            return None;
        }
        let (digits, radix) = match words.next()? {
            "_" => {
                let (value, _width) = (words.next()?, words.next()?);
                (value.strip_prefix("bv")?, 10)
            }
            word if let Some(digits) = word.strip_prefix("#b") => (digits, 2),
            word => (word.strip_prefix("#x")?, 16),
        };
        let value = BigInt::parse_bytes(digits.as_bytes(), radix)?;
        model.0.insert(variable, Integer::from(value));
    }
    Some(model)
}
