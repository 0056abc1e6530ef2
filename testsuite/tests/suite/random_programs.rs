//! Seeded random functions, irreducible ones among them, give the same results before and after each pipeline.

use std::fmt::Write;

use irpipe::prelude::*;
use irpipe::utilities::SsaUpdater;

const SLOTS: usize = 4;
/// How many numbers of a run are compared, and how many instructions it may take to give them.
const OUTPUTS: usize = 24;
const STEPS: usize = 4000;

/// A function that moves numbers between slots and prints some. If `is_broken`, values ignore dominance.
pub fn generate(seed: u64, is_broken: bool) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let blocks = random.usize(1..10);
    let mut text = "declare void @print(i32)\ndefine void @f(i32 %input) {\nentry:\n".to_owned();
    for slot in 0..SLOTS {
        writeln!(text, "  %s{slot} = alloca i32").unwrap();
        if random.u8(..4) > 0 {
            writeln!(text, "  store i32 %input, ptr %s{slot}").unwrap();
        }
    }
    text += "  br label %b0\n";
    for block in 0..blocks {
        let [from, to, copied, target] = [(); 4].map(|()| random.usize(..SLOTS));
        let addend = if is_broken {
            format!("%sum{}", random.usize(..blocks))
        } else {
            random.u8(1..).to_string()
        };
        writeln!(
            text,
            "b{block}:\n  %old{block} = load i32, ptr %s{from}\n  %sum{block} = add i32 %old{block}, {}",
            random.u8(1..)
        )
        .unwrap();
        writeln!(
            text,
            "  call void @print(i32 {addend})\n  call void @print(i32 %sum{block})"
        )
        .unwrap();
        match random.u8(..4) {
            0 => writeln!(text, "  %copy{block} = load i32, ptr %s{copied}\n  store i32 %copy{block}, ptr %s{target}"),
            1 => writeln!(text, "  %local{block} = alloca i32\n  store i32 %sum{block}, ptr %local{block}"),
            _ => writeln!(text, "  store i32 %sum{block}, ptr %s{to}"),
        }
        .unwrap();
        let [first, second, third] = [(); 3].map(|()| random.usize(..blocks));
        match random.u8(..8) {
            0 => writeln!(text, "  ret void"),
            1 | 2 => writeln!(text, "  br label %b{first}"),
            3 | 4 => writeln!(
                text,
                "  %odd{block} = and i32 %sum{block}, 1\n  %even{block} = icmp eq i32 %odd{block}, 0\n  br i1 %even{block}, label %b{first}, label %b{second}"
            ),
            _ => writeln!(
                text,
                "  %low{block} = and i32 %sum{block}, 3\n  switch i32 %low{block}, label %b{first} [ i32 1, label %b{second} i32 2, label %b{third} ]"
            ),
        }
        .unwrap();
    }
    text + "}\n"
}

/// What the function prints, with `None` for an undefined number. A branch on one ends the run. A value is what its
/// instruction last computed, which also gives a meaning to a use that it does not dominate.
fn evaluate(module: &Module, input: i64) -> Vec<Option<i64>> {
    let f = module.functions().next().unwrap();
    let mut values = Map::from_iter([(f.argument(0), Some(input))]);
    let mut memory = Vec::<Option<i64>>::new();
    let mut printed = Vec::new();
    let mut block = f.entry();
    let mut steps = 0;
    while printed.len() < OUTPUTS && steps < STEPS {
        let get = |values: &Map<Value, Option<i64>>, value| {
            f.as_int(value).or_else(|| *values.get(&value)?)
        };
        let mut next: Option<Block> = None;
        for inst in f.instructions_in(block) {
            steps += 1;
            let at = |position| get(&values, f.operand(inst, position));
            let result = match f.op(inst) {
                Op::Phi { .. } => continue,
                Op::Alloca { .. } => {
                    memory.push(None);
                    Some(memory.len() as i64 - 1)
                }
                Op::Load { .. } => memory[at(0).unwrap() as usize],
                Op::Store { .. } => std::mem::replace(&mut memory[at(1).unwrap() as usize], at(0)),
                Op::Add { .. } => at(0).zip(at(1)).map(|(lhs, rhs)| lhs + rhs),
                Op::And { .. } => at(0).zip(at(1)).map(|(lhs, rhs)| lhs & rhs),
                Op::Or { .. } => at(0).zip(at(1)).map(|(lhs, rhs)| lhs | rhs),
                Op::Xor { .. } => at(0).zip(at(1)).map(|(lhs, rhs)| lhs ^ rhs),
                Op::ICmp { predicate, .. } => at(0).zip(at(1)).map(|(lhs, rhs)| {
                    let holds = match predicate {
                        Predicate::Eq => lhs == rhs,
                        Predicate::Ne => lhs != rhs,
                        Predicate::Ult => (lhs as u32) < (rhs as u32),
                        other => panic!("{other:?} is not expected"),
                    };
                    // `as_int` reads `true` as -1.
                    -i64::from(holds)
                }),
                Op::Select { .. } => {
                    at(0).and_then(|condition| at(if condition != 0 { 1 } else { 2 }))
                }
                Op::Cast { .. } | Op::Freeze { .. } => at(0),
                Op::CondBr {
                    if_true, if_false, ..
                } => {
                    next = at(0).map(|condition| if condition != 0 { if_true } else { if_false });
                    None
                }
                Op::Call { .. } => {
                    printed.push(at(1));
                    None
                }
                Op::Br { target, .. } => next.replace(target).and(None),
                Op::Switch { default, .. } => {
                    let case = |number| f.cases(inst).find(|case| f.as_int(case.0) == Some(number));
                    next = at(0).map(|number| case(number).map_or(default, |case| case.1));
                    None
                }
                Op::Ret { .. } | Op::Unreachable => None,
                other => panic!("{other:?} is not expected"),
            };
            values.insert(inst.into(), result);
        }
        let Some(next) = next else { break };
        let incoming = |phi: Inst| {
            (
                phi.into(),
                get(
                    &values,
                    f.incoming(phi).find(|entry| entry.1 == block).unwrap().0,
                ),
            )
        };
        let arrived: Vec<(Value, _)> = f.phis(next).map(incoming).collect();
        values.extend(arrived);
        block = next;
    }
    printed.truncate(OUTPUTS);
    printed
}

fn check(pipeline: &str, is_broken: bool) {
    let parsed = pipeline.parse::<Pipeline>().unwrap();
    let mut changed = 0;
    for seed in 0..800 {
        let before: Module = generate(seed, is_broken).parse().unwrap();
        let mut after = before.clone();
        let report = parsed.run(&mut after);
        assert!(
            report.failure().is_none(),
            "{pipeline}, seed {seed}:\n{before}\n{report}"
        );
        changed += usize::from(before.to_string() != after.to_string());
        for input in 0..4 {
            let expected = evaluate(&before, input);
            let found = evaluate(&after, input);
            let agrees = expected.len() <= found.len()
                && expected
                    .iter()
                    .zip(&found)
                    .all(|(old, new)| old.is_none() || old == new);
            assert!(
                agrees,
                "{pipeline}, seed {seed}, input {input}: {expected:?} became {found:?}\n{before}\n{after}"
            );
        }
    }
    assert!(changed >= 20, "{pipeline} changed only {changed} functions");
}

#[test]
fn built_in_passes_keep_behavior() {
    for pipeline in [
        "mem2reg",
        "hoist-allocas,mem2reg,dce",
        "alloca-copy-elim",
        "mem2reg,reg2mem",
        "mem2reg,break-crit-edges,alloca-copy,reg2mem,mem2reg",
        "mem2reg,alloca-copy<loops>",
    ] {
        check(pipeline, false);
    }
}

#[test]
fn standard_passes_keep_behavior() {
    for pipeline in [
        "sroa",
        "simplifycfg",
        "early-cse",
        "loop-simplify,lcssa",
        "loop-mssa(licm)",
        "mem2reg,instsimplify",
        "mem2reg,sccp",
        "sroa,early-cse,sccp,simplifycfg,loop-mssa(licm),instsimplify,simplifycfg",
    ] {
        check(pipeline, false);
    }
}

#[test]
fn repair_keeps_what_was_well_defined() {
    check("repair-ssa", true);
}

irpipe::function_pass!(
    "update-ssa",
    "Mends dominance with the SSA updater",
    update_ssa,
    accepts_broken_dominance = true
);

fn update_ssa(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    for inst in f
        .instructions()
        .filter(|&inst| f.opcode(inst) == Opcode::Add)
        .collect::<Vec<_>>()
    {
        let uses = f.uses(inst);
        SsaUpdater::new(Type::I32, "merged")
            .define_after(inst, inst)
            .rewrite(f, context, uses)?;
    }
    Ok(())
}

#[test]
fn the_updater_finds_the_last_definition() {
    check("update-ssa", true);
}

/// Past a certain depth, phis are placed by liveness and not by frontiers.
#[test]
fn a_deep_nest_of_loops_gets_its_phis_back() {
    const DEPTH: usize = 200;
    let headers: String = (0..DEPTH)
        .map(|level| format!("h{level}:\n  br label %h{}\n", level + 1))
        .collect();
    let latch = |level| {
        format!(
            "x{}:\n  br i1 %again, label %h{level}, label %x{level}\n",
            level + 1
        )
    };
    let latches: String = (0..DEPTH).rev().map(latch).collect();
    let ir = format!(
        "define i32 @f(i1 %again) {{\n  %v = alloca i32\n  store i32 0, ptr %v\n  br label %h0\n{headers}\
         h{DEPTH}:\n  %old = load i32, ptr %v\n  %new = add i32 %old, 1\n  store i32 %new, ptr %v\n  br label %x{DEPTH}\n\
         {latches}x0:\n  ret i32 %new\n}}"
    );
    let after = irpipe::testing::output("mem2reg,reg2mem,mem2reg", &ir);
    let phis: Vec<&str> = after
        .lines()
        .filter(|line| line.contains(" = phi "))
        .collect();
    assert_eq!(phis.len(), DEPTH);
    assert!(
        phis.iter()
            .all(|phi| phi.contains("[ %new, ") && !phi.contains("undef")),
        "{after}"
    );
}
