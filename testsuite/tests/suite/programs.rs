//! Each built-in pass on what compilers print: its postcondition holds, and LLVM agrees with the result.
//!
//! `IRPIPE_TEST_PROGRAMS` may name a folder of further `.ll` files for the tests that need LLVM.

use std::process::Command;
use std::sync::LazyLock;

use irpipe::Source;
use irpipe::prelude::*;
use irpipe::utilities::{is_promotable, is_trivially_dead};

use crate::support::{root, run};

const PIPELINES: [&str; 14] = [
    "mem2reg",
    "mem2reg,dce",
    "mem2reg,alloca-copy<volatile>",
    "mem2reg,alloca-copy<loops>",
    "alloca-copy-elim",
    "hoist-allocas",
    "repair-ssa",
    "instnamer",
    "mem2reg,reg2mem",
    "sroa,early-cse,simplifycfg,instsimplify",
    "always-inline,inline,globaldce",
    "sroa,inline,sroa,early-cse,sccp,simplifycfg,loop-simplify,lcssa,licm,dce,globaldce",
    "mem2reg,break-crit-edges",
    "alloca-copy-elim,mem2reg,alloca-copy,break-crit-edges,reg2mem,hoist-allocas,mem2reg,dce",
];

struct Program {
    name: String,
    ir: String,
    is_runnable: bool,
}

fn from_rustc() -> Program {
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--edition=2024",
        "--crate-type=lib",
        "-g",
        "-Ccodegen-units=1",
        "--emit=llvm-ir=-",
    ]);
    // This is what rustc hands to LLVM for a release build, with lifetime markers and attributes.
    rustc.args(["-Copt-level=1", "-Cno-prepopulate-passes"]);
    let ir = run(rustc.arg(root().join("testsuite/programs/words.rs")), "").success();
    Program {
        name: "words.rs".into(),
        ir,
        is_runnable: false,
    }
}

static WITH_LLVM: LazyLock<Vec<Program>> = LazyLock::new(|| {
    let compile = |(file, flags): (&str, &str)| {
        let mut clang = Command::new("clang-22");
        clang
            .args(["-S", "-emit-llvm", "-o-", "-Xclang", "-disable-O0-optnone"])
            .args(flags.split(' '));
        let ir = run(clang.arg(root().join("testsuite/programs").join(file)), "").success();
        Program {
            name: format!("{file} {flags}"),
            ir,
            is_runnable: !flags.contains("--target"),
        }
    };
    let builds = [
        ("machine.c", "-g"),
        ("machine.c", "-O2 -g -Xclang -disable-llvm-passes"),
        ("machine.c", "-O2 -g"),
        ("unwinding.cpp", "-g -fno-discard-value-names"),
        ("unwinding.cpp", "--target=x86_64-pc-windows-msvc"),
    ];
    let further = std::env::var_os("IRPIPE_TEST_PROGRAMS")
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let further = further
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "ll"))
        .map(|path| {
            let ir = std::fs::read_to_string(&path).unwrap();
            let is_runnable = ir
                .lines()
                .any(|line| line.starts_with("define") && line.contains(" @main("));
            Program {
                name: path.display().to_string(),
                ir,
                is_runnable,
            }
        });
    builds
        .into_iter()
        .map(compile)
        .chain([from_rustc()])
        .chain(further)
        .collect()
});

impl Program {
    fn after(&self, pipeline: &str) -> Module {
        let (mut module, _) =
            Module::parse(Source::new(&self.name, self.ir.as_str()), None).unwrap();
        let report = pipeline.parse::<Pipeline>().unwrap().run_with(
            &mut module,
            &irpipe::Options::default().ignore_optnone(true),
            &[],
        );
        assert!(
            report.failure().is_none(),
            "{pipeline} on {}:\n{report}",
            self.name
        );
        module
    }

    /// Asserts that the pipeline leaves no instruction of a kind, and returns how many there were before its last pass.
    fn none_left(&self, pipeline: &str, is_offender: impl Fn(&Function, Inst) -> bool) -> usize {
        let offenders = |pipeline| {
            let of = |f: Function| {
                Vec::from_iter(
                    f.instructions()
                        .filter(|&inst| is_offender(&f, inst))
                        .map(|inst| f.display_inst(inst)),
                )
            };
            self.after(pipeline)
                .functions()
                .flat_map(of)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            offenders(pipeline),
            [""; 0],
            "left by {pipeline} in {}",
            self.name
        );
        offenders(pipeline.rsplit_once(',').map_or("", |(earlier, _)| earlier)).len()
    }
}

fn copy_slot(f: &Function, value: Value) -> Option<Value> {
    let is_copy = |found: &Use| found.position() == 0 && f.opcode(found.user()) == Opcode::Store;
    let slots = f
        .uses(value)
        .filter(is_copy)
        .map(|found| f.operand(found.user(), 1));
    slots.into_iter().find(|&slot| is_copy_slot(f, slot))
}

fn is_copy_slot(f: &Function, slot: Value) -> bool {
    let is_volatile_store =
        |found: Use| found.position() == 1 && f.flags(found.user()).contains(Flags::VOLATILE);
    slot.as_inst().is_some_and(|inst| {
        f.made_by(inst)
            .is_some_and(|author| author.pass() == Some("alloca-copy"))
    }) && f.uses(slot).any(is_volatile_store)
}

fn lacks_its_copy(f: &Function, inst: Inst) -> bool {
    let is_first = f.block_of(inst) == f.entry() && f.previous(inst).is_none();
    let is_eligible = |&value: &Value| f.is_sized(f.type_of(value)) && !is_copy_slot(f, value);
    let values = f.arguments().filter(|_| is_first).chain([inst.into()]);
    f.tail_kind(inst) != Some(irpipe::TailKind::MustTail)
        && values
            .filter(is_eligible)
            .any(|value| copy_slot(f, value).is_none())
}

fn has_critical_edge(f: &Function, inst: Inst) -> bool {
    let is_ordinary = |block| {
        f.first_non_phi(block)
            .is_some_and(|first| !f.opcode(first).is_pad())
    };
    f.opcode(inst) != Opcode::IndirectBr
        && f.targets(inst).count() > 1
        && f.targets(inst)
            .any(|target| f.predecessors(target).nth(1).is_some() && is_ordinary(target))
}

/// A fixed-size alloca outside the entry block that is only loaded and stored, or whose block cannot run again.
fn is_hoistable(f: &Function, inst: Inst) -> bool {
    let block = f.block_of(inst);
    let can_repeat = || {
        let mut reached = Set::from_iter(f.successors(block));
        let mut next = 0;
        while let Some(&from) = reached.get_index(next) {
            reached.extend(f.successors(from));
            next += 1;
        }
        reached.contains(&block)
    };
    matches!(f.op(inst), Op::Alloca { count, .. } if count.is_constant())
        && block != f.entry()
        && (is_promotable(f, inst) || !can_repeat())
}

/// How many offenders each pass had to deal with.
fn check_postconditions(program: &Program) -> [usize; 7] {
    [
        program.none_left("mem2reg", |f, inst| {
            f.block_of(inst) == f.entry() && is_promotable(f, inst)
        }),
        program.none_left("mem2reg,dce", is_trivially_dead),
        program.none_left("mem2reg,alloca-copy<volatile>", lacks_its_copy),
        program.none_left("mem2reg,reg2mem", |f, inst| f.opcode(inst) == Opcode::Phi),
        program.none_left("mem2reg,break-crit-edges", has_critical_edge),
        program.none_left("instnamer", |f, inst| {
            f.type_of(inst) != Type::VOID && f.name_of(inst).is_empty()
        }),
        program.none_left("mem2reg,hoist-allocas", is_hoistable),
    ]
}

#[test]
fn postconditions_hold_on_rustc_output() {
    let program = from_rustc();
    let offenders = check_postconditions(&program);
    // rustc's slots are byte arrays in the entry block, so no phi arises and nothing needs hoisting.
    assert_eq!(
        offenders.map(|count| count > 0),
        [true, true, true, false, true, true, false]
    );
    let copies = |pipeline| {
        program
            .after(pipeline)
            .to_string()
            .matches("call void @llvm.memcpy")
            .count()
    };
    assert!(copies("alloca-copy-elim") * 8 < copies("") * 7);
}

#[test]
#[ignore = "needs LLVM 22"]
fn postconditions_hold_on_clang_output() {
    let offenders: Vec<_> = WITH_LLVM.iter().map(check_postconditions).collect();
    assert!(
        (0..7).all(|pass| offenders.iter().any(|counts| counts[pass] > 0)),
        "{offenders:?}"
    );
}

fn execute(module: &Module) -> String {
    run(Command::new("lli-22").arg("-O0"), module.to_string()).success()
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_accepts_the_output_and_it_runs_the_same() {
    for program in WITH_LLVM.iter() {
        let expected = program.is_runnable.then(|| execute(&program.after("")));
        for pipeline in PIPELINES {
            let module = program.after(pipeline);
            let verdict = run(
                Command::new("opt-22").arg("-disable-output"),
                module.to_string(),
            );
            assert_eq!(
                (verdict.status, verdict.stderr.as_str()),
                (0, ""),
                "{pipeline} on {}",
                program.name
            );
            assert_eq!(
                program.is_runnable.then(|| execute(&module)),
                expected,
                "{pipeline} on {}",
                program.name
            );
        }
    }
}

irpipe::function_pass!(
    "read-copies",
    "Makes each use read the copy that alloca-copy made",
    read_copies
);

fn read_copies(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
    let values = f.arguments().chain(f.instructions().map(Value::from));
    let copied: Vec<_> = values
        .filter_map(|value| Some((value, copy_slot(f, value)?)))
        .collect();
    for (value, slot) in copied {
        for found in f.uses(value) {
            let user = found.user();
            let is_marker = f
                .called_global(user)
                .is_some_and(|callee| f.name_of(callee).starts_with(b"llvm.lifetime"));
            if f.opcode(user) != Opcode::Phi
                && !is_marker
                && f.operands(user).all(|operand| operand != slot)
            {
                let ty = f.type_of(value);
                let copy = f.before(user).load(ty, slot)?;
                f.set_operand(user, found.position(), copy)?;
                context.count("uses redirected", 1);
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs LLVM 22"]
fn copies_hold_the_right_values() {
    for program in WITH_LLVM.iter().filter(|program| program.is_runnable) {
        let mut module = program.after("mem2reg,alloca-copy<volatile>");
        let report = "read-copies".parse::<Pipeline>().unwrap().run(&mut module);
        assert!(
            report.failure().is_none() && report.statistics().any(|row| row.2 > 50),
            "{report}"
        );
        assert_eq!(
            execute(&module),
            execute(&program.after("")),
            "{}",
            program.name
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn passes_with_llvms_names_print_what_llvm_prints() {
    // Through `opt` both get the same spelling. The comment on a label shows the order of a use list.
    let through_opt = |pipeline: &str, ir: &str| {
        let text = run(Command::new("opt-22").args(["-S", "-passes", pipeline]), ir).success();
        text.lines()
            .map(|line| line.split("; preds").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    for program in &WITH_LLVM[..5] {
        // With computed gotos, the numbers in the names of LLVM's phis depend on how it reads a `blockaddress`.
        let renamed = [
            ("mem2reg", "strip-nondebug"),
            ("dce", "verify"),
            ("instnamer", "verify"),
            ("break-crit-edges", "verify"),
        ];
        for (pipeline, last) in renamed {
            let ours = through_opt(last, &program.after(pipeline).to_string());
            let theirs = through_opt(&format!("function({pipeline}),{last}"), &program.ir);
            let difference = ours
                .iter()
                .zip(&theirs)
                .find(|(ours, theirs)| ours != theirs);
            assert_eq!(
                (difference, ours.len()),
                (None, theirs.len()),
                "{pipeline} on {}",
                program.name
            );
        }
    }
}
