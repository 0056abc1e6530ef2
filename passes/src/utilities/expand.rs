//! Turns an expression of scalar evolution into instructions.

use irpipe_ir::{Block, FunctionEditor, Inst, Predicate, Result, Type, Value};

use crate::analysis::evolution::expr::{Expr, Factor};

impl Expr {
    /// Computes the expression just above `before`, as an integer of its width.
    ///
    /// Its values must be available there, and its loops must hold that place. Each value is frozen
    /// first and no instruction gets a flag, so the result is never poison.
    ///
    /// ```
    /// use irpipe::utilities::ScalarEvolution;
    /// use irpipe::{Module, PassContext};
    ///
    /// let mut module: Module = "
    ///     define void @f(i32 %n) {
    ///     entry:
    ///       br label %loop
    ///     loop:
    ///       %i = phi i32 [ 0, %entry ], [ %next, %loop ]
    ///       %next = add i32 %i, 1
    ///       %more = icmp ne i32 %next, %n
    ///       br i1 %more, label %loop, label %done
    ///     done:
    ///       ret void
    ///     }".parse()?;
    /// let mut f = module.edit(module.find_global("f").unwrap())?;
    /// let evolution = PassContext::default().analysis::<ScalarEvolution>(&f);
    /// let count = evolution.backedge_count(f.blocks().nth(1).unwrap()).unwrap();
    /// assert_eq!(count.display(&f), "%n - 1");
    /// let branch = f.terminator(f.entry()).unwrap();
    /// count.expand(&mut f, branch)?;
    /// assert!(f.to_string().contains("%1 = add i32 %0, -1"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn expand(&self, f: &mut FunctionEditor, before: Inst) -> Result<Value> {
        Expander {
            f,
            before,
            done: Vec::new(),
        }
        .sum(self)
    }
}

struct Expander<'e, 'm> {
    f: &'e mut FunctionEditor<'m>,
    before: Inst,
    /// A value that is frozen twice could give two numbers.
    done: Vec<(Factor, Value)>,
}

impl Expander<'_, '_> {
    fn constant(&self, ty: Type, number: u128) -> Value {
        self.f.wide_int(ty, &number.to_le_bytes())
    }

    #[track_caller]
    fn sum(&mut self, expr: &Expr) -> Result<Value> {
        let ty = Type::int(expr.bits());
        let mut addends = Vec::new();
        for term in &expr.terms {
            let mut product = (term.coefficient != 1).then(|| self.constant(ty, term.coefficient));
            for factor in &term.factors {
                let factor = self.factor(factor, ty)?;
                product = Some(match product {
                    Some(product) => self.f.before(self.before).mul(factor, product)?,
                    None => factor,
                });
            }
            addends.extend(product);
        }
        if expr.constant != 0 || addends.is_empty() {
            addends.push(self.constant(ty, expr.constant));
        }
        let mut sum = addends[0];
        for &addend in &addends[1..] {
            sum = self.f.before(self.before).add(sum, addend)?;
        }
        Ok(sum)
    }

    #[track_caller]
    fn factor(&mut self, factor: &Factor, ty: Type) -> Result<Value> {
        let known = self.done.iter().find(|(other, _)| other == factor);
        let value = match known {
            Some(&(_, value)) => value,
            None => {
                let value = self.at_own_width(factor)?;
                self.done.push((factor.clone(), value));
                value
            }
        };
        let mut b = self.f.before(self.before);
        match factor {
            Factor::Extended {
                is_signed: true, ..
            } => b.sext_or_trunc(value, ty),
            _ => b.zext_or_trunc(value, ty),
        }
    }

    #[track_caller]
    fn at_own_width(&mut self, factor: &Factor) -> Result<Value> {
        match factor {
            &Factor::Value(mut value, bits) => {
                let mut b = self.f.before(self.before);
                if b.type_of(value).is_pointer() {
                    value = b.ptrtoint(value, Type::int(bits))?;
                }
                b.freeze(value)
            }
            Factor::Iteration(header) => self.counter(*header),
            Factor::Extended { inner, .. } => self.sum(inner),
            Factor::Quotient(dividend, divisor) => {
                let divisor = self.constant(Type::int(dividend.bits()), *divisor);
                let dividend = self.sum(dividend)?;
                self.f.before(self.before).udiv(dividend, divisor)
            }
            Factor::Extreme(which, pair) => {
                let (first, second) = (self.sum(&pair[0])?, self.sum(&pair[1])?);
                let greater = if which.is_signed {
                    Predicate::Sgt
                } else {
                    Predicate::Ugt
                };
                let wins = if which.is_max {
                    greater
                } else {
                    greater.swapped()
                };
                let mut b = self.f.before(self.before);
                let is_first = b.icmp(wins, first, second)?;
                b.select(is_first, first, second)
            }
        }
    }

    /// A new phi that counts the back edges of a loop.
    #[track_caller]
    fn counter(&mut self, header: Block) -> Result<Value> {
        let f = &mut *self.f;
        let counter = f.at_top(header).named("iteration").phi(Type::I64, &[])?;
        let next = f.at_start(header).named("iteration.next").add(counter, 1)?;
        let zero = f.zero(Type::I64);
        let entry = |source| {
            let is_latch = f.dominator_tree().dominates(header, source);
            (if is_latch { next } else { zero }, source)
        };
        let entries = Vec::from_iter(f.view().predecessors(header).map(entry));
        f.extend_incoming(counter, &entries)?;
        Ok(counter.into())
    }
}
