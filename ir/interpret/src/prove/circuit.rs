//! The built-in solver: a term becomes a circuit of gates, and that the clauses of a SAT solver.
//!
//! Equal gates are one gate, and a gate with a constant input is none.

use batsat::{Callbacks, ClauseKind, Lit, SolverInterface, lbool};
use irpipe_ir::internal::HashMap;
use irpipe_ir::semantics::fold::Integer;

use super::solver::{Answer, Model};
use super::term::{Node, Operator, Term, Terms};

/// Making this many gates counts as a step.
const GATES_PER_STEP: u64 = 16;
/// A conflict is one step, and one more for each so many gates that it may have to run through.
const GATES_PER_CONFLICT_STEP: u64 = 4000;

/// The bits of a term, lowest first.
type Bits = Vec<Lit>;

/// Stops the solver by counting what it does, so that an answer never depends on a clock.
#[derive(Default)]
struct Meter {
    steps_left: u64,
    steps_per_conflict: u64,
}

impl Callbacks for Meter {
    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        if matches!(kind, ClauseKind::Learnt) {
            self.steps_left = self.steps_left.saturating_sub(self.steps_per_conflict);
        }
    }

    fn stop(&self) -> bool {
        self.steps_left == 0
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gate {
    And(Lit, Lit),
    Xor(Lit, Lit),
    Select(Lit, Lit, Lit),
    Majority(Lit, Lit, Lit),
}

struct Circuit {
    solver: batsat::Solver<Meter>,
    gates: HashMap<Gate, Lit>,
    one: Lit,
}

/// Looks for values of the variables that make a formula true, and takes its work off `steps`.
pub(super) fn solve(terms: &Terms, formula: Term, steps: &mut u64) -> Answer {
    let mut circuit = Circuit::new();
    let mut bits = HashMap::<Term, Bits>::default();
    let mut variables = Vec::new();
    for term in terms.reachable(&[formula], |_| true) {
        let node = terms.node(term);
        let width = terms.width(term);
        let gates = circuit.gates.len() as u64 + least_gates(&node, width);
        if gates / GATES_PER_STEP >= *steps {
            *steps = 0;
            return Answer::Unknown;
        }
        if matches!(node, Node::Variable { .. }) {
            variables.push(term);
        }
        let built = circuit.build(&node, width as usize, &bits);
        bits.insert(term, built);
    }
    circuit.clause(&[bits[&formula][0]]);

    let gates = circuit.gates.len() as u64;
    *circuit.solver.cb_mut() = Meter {
        steps_left: steps.saturating_sub(gates / GATES_PER_STEP),
        steps_per_conflict: 1 + gates / GATES_PER_CONFLICT_STEP,
    };
    let answer = circuit.solver.solve_limited(&[]);
    *steps = circuit.solver.cb().steps_left;
    if answer == lbool::FALSE {
        Answer::Impossible
    } else if answer == lbool::TRUE {
        let values = variables
            .iter()
            .map(|term| (*term, circuit.read(&bits[term])));
        Answer::Found(Model(values.collect()))
    } else {
        Answer::Unknown
    }
}

/// About how many gates a node needs if that grows with the square of its width, or else zero.
fn least_gates(node: &Node, width: u32) -> u64 {
    match node {
        Node::Binary(Operator::Mul | Operator::UDiv | Operator::URem, ..) => {
            u64::from(width).pow(2) / 2
        }
        _ => 0,
    }
}

fn inverted(bits: &[Lit]) -> Bits {
    bits.iter().map(|&bit| !bit).collect()
}

/// Gates.
impl Circuit {
    fn new() -> Self {
        let mut solver = batsat::Solver::new(<_>::default(), Meter::default());
        let one = Lit::new(solver.new_var_default(), true);
        solver.add_clause_reuse(&mut vec![one]);
        let gates = HashMap::default();
        Self { solver, gates, one }
    }

    fn fresh(&mut self) -> Lit {
        Lit::new(self.solver.new_var_default(), true)
    }

    fn clause(&mut self, literals: &[Lit]) {
        self.solver.add_clause_reuse(&mut literals.to_vec());
    }

    fn is_constant(&self, bit: Lit) -> bool {
        bit.var() == self.one.var()
    }

    fn read(&self, bits: &[Lit]) -> Integer {
        bits.iter().rev().fold(Integer::ZERO, |higher, &bit| {
            &higher.shl(1) | &(self.solver.value_lit(bit) == lbool::TRUE).into()
        })
    }

    /// The output of a gate, which is tied to its inputs as Tseitin did.
    fn gate(&mut self, gate: Gate) -> Lit {
        if let Some(&known) = self.gates.get(&gate) {
            return known;
        }
        let out = self.fresh();
        let clauses: &[&[Lit]] = match gate {
            Gate::And(a, b) => &[&[!out, a], &[!out, b], &[out, !a, !b]],
            Gate::Xor(a, b) => &[&[!out, a, b], &[!out, !a, !b], &[out, !a, b], &[out, a, !b]],
            Gate::Select(c, a, b) => &[
                &[!out, !c, a],
                &[!out, c, b],
                &[!out, a, b],
                &[out, !c, !a],
                &[out, c, !b],
                &[out, !a, !b],
            ],
            Gate::Majority(a, b, c) => &[
                &[!out, a, b],
                &[!out, a, c],
                &[!out, b, c],
                &[out, !a, !b],
                &[out, !a, !c],
                &[out, !b, !c],
            ],
        };
        for clause in clauses {
            self.clause(clause);
        }
        self.gates.insert(gate, out);
        out
    }

    fn and(&mut self, a: Lit, b: Lit) -> Lit {
        // The constants are the least literals.
        let (a, b) = (a.min(b), a.max(b));
        if a == !self.one || a == !b {
            !self.one
        } else if a == self.one || a == b {
            b
        } else {
            self.gate(Gate::And(a, b))
        }
    }

    fn or(&mut self, a: Lit, b: Lit) -> Lit {
        !self.and(!a, !b)
    }

    fn xor(&mut self, a: Lit, b: Lit) -> Lit {
        let is_inverted = a.sign() != b.sign();
        let [a, b] = [a.min(b), a.max(b)].map(|bit| Lit::new(bit.var(), true));
        let out = if a == b {
            !self.one
        } else if a == self.one {
            !b
        } else {
            self.gate(Gate::Xor(a, b))
        };
        if is_inverted { !out } else { out }
    }

    fn select(&mut self, condition: Lit, a: Lit, b: Lit) -> Lit {
        if a == b {
            a
        } else if !condition.sign() {
            self.select(!condition, b, a)
        } else if [condition, a, b].iter().any(|&bit| self.is_constant(bit)) {
            let [first, second] = [self.and(condition, a), self.and(!condition, b)];
            self.or(first, second)
        } else {
            self.gate(Gate::Select(condition, a, b))
        }
    }

    fn majority(&mut self, mut inputs: [Lit; 3]) -> Lit {
        inputs.sort_unstable();
        match inputs {
            [a, b, c] if a == b || b == c => b,
            [a, b, c] if a == !b => c,
            [a, b, c] if b == !c => a,
            [a, b, c] if a == self.one => self.or(b, c),
            [a, b, c] if a == !self.one => self.and(b, c),
            [a, b, c] if !a.sign() => !self.gate(Gate::Majority(!a, !b, !c)),
            [a, b, c] => self.gate(Gate::Majority(a, b, c)),
        }
    }
}

/// Words.
impl Circuit {
    fn build(&mut self, node: &Node, width: usize, bits: &HashMap<Term, Bits>) -> Bits {
        let one = self.one;
        match node {
            Node::Constant(number) => (0..width as u32)
                .map(|at| if number.bit(at) { one } else { !one })
                .collect(),
            Node::Variable { .. } => (0..width).map(|_| self.fresh()).collect(),
            Node::Not(a) => inverted(&bits[a]),
            Node::Binary(operator, a, b) => self.binary(*operator, &bits[a], &bits[b]),
            Node::Select(condition, a, b) => self.choose(bits[condition][0], &bits[a], &bits[b]),
            Node::Extract { from, lowest } => bits[from][*lowest as usize..][..width].to_vec(),
            Node::SignExtend(a) => {
                let mut extended = bits[a].clone();
                extended.resize(width, extended[extended.len() - 1]);
                extended
            }
        }
    }

    fn binary(&mut self, operator: Operator, a: &[Lit], b: &[Lit]) -> Bits {
        let zero = !self.one;
        match operator {
            Operator::And => self.bitwise(a, b, Self::and),
            Operator::Or => self.bitwise(a, b, Self::or),
            Operator::Xor => self.bitwise(a, b, Self::xor),
            Operator::Add => self.add(a, b, zero).0,
            Operator::Sub => self.subtract(a, b).0,
            Operator::Mul => self.multiply(a, b),
            Operator::UDiv => self.divide(a, b).0,
            Operator::URem => self.divide(a, b).1,
            Operator::LShr => self.shift_right(a, b, zero),
            Operator::AShr => self.shift_right(a, b, a[a.len() - 1]),
            Operator::Shl => {
                let mirrored = Vec::from_iter(a.iter().rev().copied());
                self.shift_right(&mirrored, b, zero)
                    .into_iter()
                    .rev()
                    .collect()
            }
            Operator::Equal => {
                let differences = self.bitwise(a, b, Self::xor);
                vec![!self.any(&differences)]
            }
            Operator::Less => {
                let pairs = a.iter().zip(b);
                vec![pairs.fold(zero, |less, (&a, &b)| self.majority([!a, b, less]))]
            }
            Operator::Concat => [b, a].concat(),
        }
    }

    fn bitwise(&mut self, a: &[Lit], b: &[Lit], gate: impl Fn(&mut Self, Lit, Lit) -> Lit) -> Bits {
        a.iter().zip(b).map(|(&a, &b)| gate(self, a, b)).collect()
    }

    fn choose(&mut self, condition: Lit, a: &[Lit], b: &[Lit]) -> Bits {
        self.bitwise(a, b, |this, a, b| this.select(condition, a, b))
    }

    fn any(&mut self, bits: &[Lit]) -> Lit {
        bits.iter().fold(!self.one, |any, &bit| self.or(any, bit))
    }

    /// The sum, and the carry out of it.
    fn add(&mut self, a: &[Lit], b: &[Lit], mut carry: Lit) -> (Bits, Lit) {
        let mut sum = Bits::with_capacity(a.len());
        for (&a, &b) in a.iter().zip(b) {
            let half = self.xor(a, b);
            sum.push(self.xor(half, carry));
            carry = self.majority([a, b, carry]);
        }
        (sum, carry)
    }

    /// The difference, and whether `a` is at least `b`.
    fn subtract(&mut self, a: &[Lit], b: &[Lit]) -> (Bits, Lit) {
        self.add(a, &inverted(b), self.one)
    }

    fn multiply(&mut self, a: &[Lit], b: &[Lit]) -> Bits {
        let zero = !self.one;
        if b.iter().all(|&bit| self.is_constant(bit)) {
            return self.multiply_by_constant(a, b);
        }
        // In a fixed order, the product of two extended numbers shares the gates of the plain one.
        let (a, b) = (a.min(b), a.max(b));
        let mut product = vec![zero; a.len()];
        for (at, &bit) in b.iter().enumerate() {
            let row = Vec::from_iter(a[..a.len() - at].iter().map(|&a| self.and(a, bit)));
            let (sum, _) = self.add(&product[at..], &row, zero);
            product[at..].copy_from_slice(&sum);
        }
        product
    }

    /// Booth's recoding: a run of ones costs one subtraction and one addition, however long it is.
    fn multiply_by_constant(&mut self, a: &[Lit], factor: &[Lit]) -> Bits {
        let one = self.one;
        let mut product = vec![!one; a.len()];
        let mut is_in_run = false;
        for at in 0..a.len() {
            if (factor[at] == one) == is_in_run {
                continue;
            }
            is_in_run = factor.get(at + 1) == Some(&one);
            let (high, _) = if is_in_run {
                self.subtract(&product[at..], a)
            } else {
                self.add(&product[at..], a, !one)
            };
            product[at..].copy_from_slice(&high);
        }
        product
    }

    /// The quotient and the remainder, by long division.
    fn divide(&mut self, a: &[Lit], b: &[Lit]) -> (Bits, Bits) {
        let mut quotient = a.to_vec();
        let mut remainder = Bits::new();
        for at in (0..a.len()).rev() {
            remainder.insert(0, a[at]);
            let (low, high) = b.split_at(remainder.len());
            let (difference, is_enough) = self.subtract(&remainder, low);
            let is_too_large = self.any(high);
            quotient[at] = self.and(is_enough, !is_too_large);
            remainder = self.choose(quotient[at], &difference, &remainder);
        }
        (quotient, remainder)
    }

    fn shift_right(&mut self, a: &[Lit], amount: &[Lit], fill: Lit) -> Bits {
        let mut result = a.to_vec();
        for (weight, &bit) in (0..).zip(amount) {
            let distance = 2usize.saturating_pow(weight).min(a.len());
            let mut shifted = result[distance..].to_vec();
            shifted.resize(a.len(), fill);
            result = self.choose(bit, &shifted, &result);
        }
        result
    }
}
