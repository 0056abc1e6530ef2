//! What scalar evolution says of seeded random loops, held against runs in the interpreter.
//!
//! Each claim becomes code, through the expander, that notes a failure in a variable. Only a run
//! without undefined behaviour counts, so the variable is read at its end.

use fastrand::Rng;
use irpipe::interpret::Run;
use irpipe::prelude::*;
use irpipe::utilities::{Expr, ScalarEvolution};

const CASES: u64 = 1500;
const RUNS: usize = 5;

/// `@leave` ends the run, as `exit` would, once the loop has gone round more often than any count.
const PRELUDE: &str = "
    @failed = global i32 0
    @rounds = global i32 0
    declare void @exit(i32)
    define void @require(i1 %holds, i32 %claim) {
      br i1 %holds, label %fine, label %wrong
    wrong:
      store i32 %claim, ptr @failed
      ret void
    fine:
      ret void
    }
    define void @leave() {
      %rounds = load i32, ptr @rounds
      %more = add i32 %rounds, 1
      store i32 %more, ptr @rounds
      %enough = icmp ugt i32 %more, 40
      br i1 %enough, label %end, label %on
    end:
      %failed = load i32, ptr @failed
      call void @exit(i32 %failed)
      unreachable
    on:
      ret void
    }
";

fn pick<'a>(random: &mut Rng, words: &[&'a str]) -> &'a str {
    words[random.usize(..words.len())]
}

/// Something of four bits that is the same throughout the loop.
fn invariant(random: &mut Rng) -> String {
    match random.u8(..5) {
        0 => "%a".into(),
        1 => "%b".into(),
        2 => "%low".into(),
        _ => random.i8(-8..8).to_string(),
    }
}

fn comparison(random: &mut Rng, name: &str, runners: &[&str]) -> String {
    let predicates = [
        "eq", "ne", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
    ];
    let predicate = pick(random, &predicates);
    let (runner, bound) = (pick(random, runners), invariant(random));
    let [lhs, rhs] = if random.bool() {
        [runner, &bound]
    } else {
        [&bound, runner]
    };
    if random.u8(..4) > 0 {
        return format!("%{name} = icmp {predicate} i4 {lhs}, {rhs}");
    }
    let extension = pick(random, &["sext", "zext"]);
    format!(
        "%{name}.lhs = {extension} i4 {lhs} to i7
         %{name}.rhs = {extension} i4 {rhs} to i7
         %{name} = icmp {predicate} i7 %{name}.lhs, %{name}.rhs"
    )
}

fn arithmetic(random: &mut Rng, opcodes: &[&str], operand: &str) -> String {
    let opcode = pick(random, opcodes);
    let flags = pick(random, &["", "nsw", "nsw", "nuw"]);
    let amount = pick(random, &["1", "1", "1", "2", "3", "-1", "-2", "%b"]);
    format!("{opcode} {flags} i4 {operand}, {amount}")
}

fn generate(random: &mut Rng) -> String {
    let guard = comparison(random, "guard", &["%a", "%b"]);
    let enters = pick(random, &["%guard", "true"]);
    let start = invariant(random);
    let derived = arithmetic(random, &["add", "sub", "mul", "shl"], "%i");
    let next = arithmetic(random, &["add", "add", "sub"], "%i");
    let first = comparison(random, "first", &["%i", "%i", "%derived"]);
    let second = comparison(random, "second", &["%next", "%next", "%derived"]);
    let third = comparison(random, "third", &["%next", "%i"]);
    let both = pick(
        random,
        &[
            "and i1 %second, %third",
            "or i1 %second, %third",
            "select i1 %second, i1 %third, i1 false",
        ],
    );
    let at_top = pick(
        random,
        &[
            "i1 %first, label %body, label %exit",
            "i1 %first, label %exit, label %body",
            "label %body",
        ],
    );
    let at_end = pick(
        random,
        &[
            "i1 %second, label %loop, label %exit",
            "i1 %both, label %loop, label %exit",
            "i1 %both, label %exit, label %loop",
            "label %loop",
        ],
    );
    let call = pick(random, &["call void @leave()", ""]);
    format!(
        "{PRELUDE}
        define i32 @f(i4 %a, i4 %b) {{
          %low = and i4 %a, 3
          {guard}
          br i1 {enters}, label %before, label %done
        before:
          br label %loop
        loop:
          %i = phi i4 [ {start}, %before ], [ %next, %body ]
          %round = phi i32 [ 0, %before ], [ %round.next, %body ]
          %derived = {derived}
          {first}
          br {at_top}
        body:
          {call}
          %next = {next}
          %round.next = add i32 %round, 1
          {second}
          {third}
          %both = {both}
          br {at_end}
        exit:
          br label %done
        done:
          %failed = load i32, ptr @failed
          ret i32 %failed
        }}"
    )
}

/// That two things compare so, just above an instruction.
struct Claim {
    before: Inst,
    predicate: Predicate,
    value: Value,
    expr: Expr,
}

fn claims(f: &Function, checks_values: bool) -> Vec<Claim> {
    let evolution = PassContext::default().analysis::<ScalarEvolution>(f);
    let block = |name| f.find(name).unwrap().as_block().unwrap();
    let (header, round) = (block("loop"), f.find("round").unwrap());
    let mut claims = Vec::new();
    let mut claim = |block, predicate, value, expr: Expr| {
        let before = f.terminator(block).unwrap();
        let expr = expr.resize(f.type_of(value).int_bits().unwrap(), false);
        claims.push(Claim {
            before,
            predicate,
            value,
            expr,
        });
    };
    if let Some(count) = evolution.backedge_count(header) {
        claim(header, Predicate::Ule, round, count.clone());
        claim(block("exit"), Predicate::Eq, round, count.clone());
    }
    if let Some(trips) = evolution.greatest_trip_count(header) {
        claim(
            header,
            Predicate::Ult,
            round,
            Expr::constant(64, trips.min(1000).into()),
        );
    }
    // Comparing a value that is poison makes the run undefined, so half of the cases leave them be.
    if !checks_values {
        return claims;
    }
    let is_number = |&inst: &Inst| {
        f.type_of(inst)
            .int_bits()
            .is_some_and(|bits| (2..32).contains(&bits))
    };
    for inst in f.instructions().filter(is_number) {
        let (expr, home) = (evolution.of(f, inst).unwrap(), f.block_of(inst));
        let place = if home == header { block("body") } else { home };
        let range = evolution.range(f, &expr, place).unwrap();
        for (predicate, limit) in [
            (Predicate::Sge, i128::from(range.signed_min())),
            (Predicate::Sle, range.signed_max().into()),
            (Predicate::Uge, range.unsigned_min().into()),
            (Predicate::Ule, range.unsigned_max().into()),
        ] {
            claim(
                place,
                predicate,
                inst.into(),
                Expr::constant(expr.bits(), limit),
            );
        }
        claim(home, Predicate::Eq, inst.into(), expr);
        if let (true, Some(last)) = (home == header, evolution.exit_value(f, inst, header)) {
            claim(block("exit"), Predicate::Eq, inst.into(), last);
        }
    }
    claims
}

#[test]
fn no_run_contradicts_a_count_a_range_or_an_expression() -> Result<()> {
    let (mut counted, mut defined_runs) = (0, 0);
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let mut module: Module = generate(random).parse()?;
        let require = module.find_global("require").unwrap();
        let mut f = module.edit(module.find_global("f").unwrap())?;
        let claims = claims(&f, seed % 2 == 0);
        if !claims
            .iter()
            .any(|claim| claim.value == f.find("round").unwrap())
        {
            continue;
        }
        counted += 1;
        for (claim, number) in claims.iter().zip(1..) {
            let expected = claim.expr.expand(&mut f, claim.before)?;
            let number = f.int(Type::I32, number);
            let mut b = f.before(claim.before);
            let holds = b.icmp(claim.predicate, claim.value, expected)?;
            b.call(require, &[holds, number])?;
        }
        drop(f);
        assert!(module.verify().is_empty(), "{module}");
        for _ in 0..RUNS {
            let arguments = [(); 2].map(|()| random.i8(-8..8).to_string());
            let run = Run::new()
                .entry("f")
                .arguments(arguments.clone())
                .max_steps(20_000);
            if let Ok(finished) = run.run(&module, &mut Vec::new(), &mut Vec::new()) {
                defined_runs += 1;
                let holds =
                    finished.status() == 0 && finished.result().is_none_or(|it| it.ends_with(" 0"));
                assert!(
                    holds,
                    "seed {seed}, {arguments:?}: {:?} {}\n{module}",
                    finished.result(),
                    finished.status()
                );
            }
        }
    }
    assert!(
        counted > CASES / 4 && defined_runs > CASES,
        "{counted} loops, {defined_runs} runs"
    );
    Ok(())
}
