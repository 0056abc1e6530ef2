//! Hostile sizes, each under a cap on memory and processor time that anything quadratic or proportional to a mere
//! number would break.
#![cfg(unix)]

use std::process::Command;

use crate::support::{Outcome, irpipe_command, run};

const MANY: usize = 20_000;

pub fn capped(arguments: &[&str], input: &str) -> Outcome {
    let mut command = Command::new("sh");
    command
        .args(["-c", "ulimit -v 1500000; ulimit -t 30; exec \"$@\"", "sh"])
        .arg(irpipe_command().get_program());
    let outcome = run(command.args(arguments).env("RAYON_NUM_THREADS", "2"), input);
    assert!(outcome.stderr.len() < 100_000 && outcome.stderr.lines().all(|line| line.len() < 2000));
    outcome
}

pub fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count)
        .map(|number| line(number, number + 1) + "\n")
        .collect()
}

fn nest(depth: usize, open: &str, inside: &str, close: &str) -> String {
    format!("{}{inside}{}", open.repeat(depth), close.repeat(depth))
}

fn main_with(code: &str) -> String {
    format!("define i32 @main() {{\n{code}\nret i32 0\n}}\n")
}

fn nested(depth: usize) -> [String; 4] {
    [
        format!(
            "@array = global {} zeroinitializer\n",
            nest(depth, "[1 x ", "i8", "]")
        ),
        main_with(&format!("%slot = alloca {}", nest(depth, "{", "i8", "}"))),
        format!(
            "@sum = global i64 {}\n",
            nest(depth, "add (i64 1, i64 ", "ptrtoint (ptr @sum to i64)", ")")
        ),
        format!("!name = !{{!0}}\n!0 = {}\n", nest(depth, "!{", "", "}")),
    ]
}

#[test]
fn past_a_limit_the_refusal_is_short() {
    let aliases =
        |count, line: fn(usize, usize) -> String| format!("%t0 = type i8\n{}", lines(count, line));
    let others = [
        format!("@g = global i8388608 {}", "9".repeat(1 << 20)),
        format!("@g = global double 1.{}", "9".repeat(1 << 20)),
        format!("^0 = gv: {}", nest(MANY, "(", "", ")")),
        aliases(MANY, |this, next| format!("%t{next} = type [1 x %t{this}]")),
        aliases(60, |this, next| {
            format!("%t{next} = type [1 x {{ %t{this}, %t{this} }}]")
        }),
        main_with("%99999999999 = add i8 1, 1"),
        "!99999999999 = !{}".into(),
    ];
    for input in nested(MANY).into_iter().chain(others) {
        let message = capped(&[], &input).failure(1);
        assert!(message.starts_with("error[limit]"), "{message}");
    }
    for ty in ["i8388609", "ptr addrspace(16777216)"] {
        assert!(
            capped(&[], &format!("@g = external global {ty}"))
                .failure(1)
                .starts_with("error[invalid-type]")
        );
    }
}

#[test]
fn large_numbers_allocate_nothing_to_match() {
    let input = "@4000000000 = global [4000000000 x i8] zeroinitializer, !key !4000000000\n!4000000000 = !{}\n\
                 @lanes = global <4000000000 x i8> splat (i8 1)\n@wide = global i8388608 -1\n"
        .to_owned()
        + &main_with("%4000000000 = alloca <4000000000 x i8>\n%v = load <4000000000 x i8>, ptr %4000000000");
    assert!(
        capped(&["-passes=lint,mem2reg"], &input)
            .success()
            .contains("@0 = global [4000000000 x i8]")
    );
}

#[test]
fn depth_overflows_no_stack() {
    let load = |ty| {
        main_with(&format!(
            "%slot = alloca {ty}\n%v = load {ty}, ptr @g0\nstore {ty} %v, ptr %slot"
        ))
    };
    let chains = [
        // The comments make the module large enough to be read on worker threads, whose stacks are smaller.
        nested(250)
            .map(|text| {
                format!(
                    "{text}!filler = !{{}} ; {}
",
                    "-".repeat(100_000)
                )
            })
            .concat(),
        lines(MANY, |this, next| {
            format!("%s{this} = type {{ [1 x %s{next}] }}")
        }) + &format!(
            "%s{MANY} = type {{ i8 }}\n@g0 = global %s0 zeroinitializer\n{}",
            load("%s0")
        ),
        lines(MANY, |this, next| {
            format!("@g{this} = alias i8, getelementptr (i8, ptr @g{next}, i32 0)")
        }) + &format!("@g{MANY} = global i8 0\n{}", load("i8")),
        lines(MANY, |this, next| format!("@g{this} = global ptr @g{next}"))
            + &format!("@g{MANY} = global i8 0\n{}", load("ptr")),
        lines(MANY, |this, next| format!("!{this} = !{{!{next}}}"))
            + &format!("!{MANY} = !{{}}\n!name = !{{!0}}\n{}", main_with("")),
    ];
    for input in chains {
        assert!(
            capped(&["-passes=lint,mem2reg"], &input)
                .success()
                .contains("@main")
        );
        capped(&["check", "-"], &input).success();
        capped(&["link", "-"], &input).success();
        capped(&["-emit-bitcode", "-o", "/dev/null"], &input).success();
        // The interpreter may decline what is too deep, but with a message.
        let outcome = capped(&["run", "-"], &input);
        assert!(
            outcome.status == 0 || outcome.stderr.starts_with("error[not-modelled]"),
            "{}",
            outcome.stderr
        );
    }
}

/// Such a text is cut among threads, and its names go in a table of another kind.
#[test]
fn huge_bodies_come_back_as_they_were() {
    let function = |name| {
        let sums = lines(5 * MANY, |this, next| {
            format!("  %{name}{next} = add i32 %{name}{this}, {next}")
        });
        format!("define i32 @{name}(i32 %{name}0) {{\n{sums}  ret i32 %{name}{MANY}\n}}\n")
    };
    let input = ["v", "a.name.too.long.to.pack."].map(function).join("\n");
    assert!(capped(&[], &input).success() == input);
    // A line in a string only looks like the start of a definition.
    let decoy = format!(
        "@text = constant [{} x i8] c\"{}\"\n",
        160 * MANY,
        "\ndeclare".repeat(20 * MANY)
    );
    assert!(capped(&[], &decoy).success() == decoy.replace("\ndeclare", "\\0Adeclare"));
}

#[test]
fn many_edges_between_two_blocks_are_split() {
    const EDGES: usize = 10 * MANY;
    let cases = lines(EDGES, |this, _| {
        format!("i32 {this}, label %{}", ["even", "odd"][this % 2])
    });
    let phi = |count| {
        format!(
            "phi i8 {}\nunreachable",
            vec!["[ 1, %entry ]"; count].join(", ")
        )
    };
    let even = phi(EDGES / 2 + 1);
    let odd = phi(EDGES / 2);
    let input = main_with(&format!(
        "entry:\nswitch i32 0, label %even [{cases}]\neven:\n{even}\nodd:\n{odd}"
    ));
    assert_eq!(
        capped(&["-passes=break-crit-edges"], &input)
            .success()
            .matches("[ 1, %entry.")
            .count(),
        EDGES + 1
    );
}

#[test]
fn a_flood_of_errors_ends_in_a_count() {
    for input in [
        lines(MANY, |this, _| format!("@g{this} = global oops")),
        lines(MANY, |this, _| {
            format!("@value{this} = global ptr @valve{this}")
        }),
        lines(MANY, |this, _| {
            format!("%value{this} = type {{ %valve{this} }}")
        }),
        lines(MANY, |this, next| {
            format!("define i8 @f{this}() {{\n%v{this} = add i8 1, 1\nret i8 %v{next}\n}}")
        }),
        lines(MANY, |this, _| {
            format!("define i8 @f{this}() {{\n%v = add i8 %v, 1\nret i8 %v\n}}")
        }),
    ] {
        assert!(
            capped(&[], &input)
                .failure(1)
                .ends_with(&format!("{} more errors are not shown\n", MANY - 50))
        );
    }
}

#[test]
fn the_first_errors_of_a_large_module_get_suggestions() {
    let input =
        lines(MANY, |this, _| format!("@g{this} = global i8 0")) + "@counter = global ptr @conuter";
    assert!(
        capped(&[], &input)
            .failure(1)
            .contains("did you mean @counter?")
    );
}

#[test]
fn long_lines_and_names_are_quoted_in_part() {
    let start = format!(
        "@g = global [{MANY} x i8] [{}i8 ",
        "i8 1, ".repeat(MANY - 1)
    );
    let message = capped(&[], &format!("{start}oops]")).failure(1);
    assert!(
        message.contains(&format!("<stdin>:1:{}\n", start.len() + 1)),
        "{message}"
    );
    let name = "n".repeat(1 << 20);
    for code in [
        format!("load i8, ptr %{name}"),
        format!("%{name} = add i8 %{name}, 1"),
    ] {
        assert!(capped(&[], &main_with(&code)).failure(1).len() < 3000);
    }
}

#[test]
fn an_instruction_may_have_many_attachments() {
    let input = main_with(&format!(
        "add i8 1, 1{}",
        lines(MANY, |this, _| format!(", !k{this} !0"))
    )) + "!0 = !{}";
    assert_eq!(capped(&[], &input).success().matches(", !k").count(), MANY);
}

/// The value leaves every loop of the nest, and each loop has a use of it.
#[test]
fn a_deep_nest_is_put_in_lcssa_form() {
    let headers = lines(MANY, |this, next| {
        let entering = if this == 0 {
            "0, %entry".to_owned()
        } else {
            format!("%v{}, %h{}", this - 1, this - 1)
        };
        format!(
            "h{this}:\n%v{this} = phi i32 [ {entering} ], [ %sum, %x{next} ]\nbr label %h{next}"
        )
    });
    let latches = lines(MANY, |this, next| {
        format!("x{next}:\nbr i1 %again, label %h{this}, label %x{this}")
    });
    let input = format!(
        "define i32 @f(i1 %again) {{\nentry:\nbr label %h0\n{headers}\
         h{MANY}:\n%sum = add i32 %v{}, 1\nbr label %x{MANY}\n{latches}x0:\nret i32 %sum\n}}",
        MANY - 1
    );
    let output = capped(&["-passes=lcssa"], &input).success();
    assert_eq!(output.matches(" = phi ").count(), 2 * MANY);
}

#[test]
fn a_signed_field_holds_what_bitcode_can() {
    let with = |number: i64| {
        let node = format!("!DISubprogram(thisAdjustment: {number}, isDefinition: false)");
        format!("!list = !{{!0}}\n!0 = {node}").parse::<irpipe::Module>()
    };
    assert!(with(i32::MIN.into()).is_ok());
    let refusal = with(i64::from(i32::MAX) + 1).err().unwrap().to_string();
    assert!(refusal.contains("to 2147483647"), "{refusal}");
}

#[test]
fn names_do_not_grow_along_a_chain_of_inlined_calls() {
    const LENGTH: usize = 600;
    let link = |number: usize| {
        let next = number + 1;
        format!("define i32 @f{number}() {{\n  %r = call i32 @f{next}()\n  ret i32 %r\n}}\n")
    };
    let chain = String::from_iter((0..LENGTH).map(link)) + &format!("declare i32 @f{LENGTH}()\n");
    let output = capped(&["-passes=inline"], &chain).success();
    assert_eq!(
        output.matches(&format!("call i32 @f{LENGTH}()")).count(),
        LENGTH
    );
    assert!(output.lines().all(|line| line.len() < 120), "{output}");
}

#[test]
fn a_name_that_a_pass_makes_is_short_enough_for_llvm() {
    let stem = "x".repeat(1023);
    let input = format!(
        "define void @f() {{\n  %{stem}a = add i8 1, 1\n  %{stem}b = add i8 2, 2\n  ret void\n}}"
    );
    let output = capped(&["-passes=alloca-copy"], &input).success();
    assert_eq!(output.matches(" = alloca ").count(), 2);
    let names = output
        .split([' ', ',', '\n'])
        .filter_map(|word| word.strip_prefix('%'));
    assert_eq!(names.map(str::len).max(), Some(1024));
}

#[test]
fn a_local_name_is_as_long_as_llvm_reads_it() {
    for code in ["%NAME = add i32 1, 1", "br label %NAME\nNAME:"] {
        let module = |length| main_with(&code.replace("NAME", &"n".repeat(length)));
        capped(&[], &module(1024)).success();
        let message = capped(&[], &module(1025)).failure(1);
        assert!(message.contains("has 1025 bytes"), "{message}");
    }
}

#[test]
fn a_remark_does_not_cost_its_whole_function() {
    const LOADS: usize = 3000;
    let loads = lines(LOADS, |at, _| {
        format!("%v{at} = load i32, ptr %p\nstore volatile i32 %v{at}, ptr %q")
    });
    let module = format!(
        "define void @f(ptr noalias %p, ptr noalias %q) {{\nbr label %loop\nloop:\n{loads}\nbr label %loop\n}}"
    );
    let mut module: irpipe::Module = module.parse().unwrap();
    let mut f = module.edit(module.find_global("f").unwrap()).unwrap();
    let mut quoted_bytes = 0;
    for inst in f.instructions() {
        if f.type_of(inst) != irpipe::Type::VOID {
            f.set_name(inst, "").unwrap();
        }
        let remark = irpipe::Diagnostic::warning(irpipe::Code::Custom, "seen");
        let remark = f.locate(remark.label(irpipe::Site::Inst(inst), ""));
        let span = remark.labels()[0].span().unwrap();
        assert_eq!(span.excerpt().0.trim(), f.display_inst(inst));
        quoted_bytes += if span.is_printed() {
            span.source().text().len()
        } else {
            0
        };
    }
    assert!((1..100 * LOADS).contains(&quoted_bytes), "{quoted_bytes}");
}

#[test]
fn a_diff_may_have_many_hunks() {
    const HUNKS: usize = 3 * MANY;
    let module = main_with(&lines(HUNKS, |at, _| format!("%v{at} = freeze i32 {at}")));
    let flags = [
        "-passes=exec<sed '/freeze/a fence seq_cst'>",
        "-print-changed=diff-quiet",
        "-disable-output",
    ];
    let mut command = Command::new("sh");
    command
        .args(["-c", "ulimit -t 30; exec \"$@\"", "sh"])
        .arg(irpipe_command().get_program());
    let diff = run(command.args(flags), module).stderr;
    assert_eq!(diff.matches("+  fence").count(), HUNKS);
}
