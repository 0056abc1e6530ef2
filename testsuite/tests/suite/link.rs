//! `irpipe link`.

use std::fs;
use std::process::Command;

use irpipe::{Linker, Module};

use crate::support::{Outcome, irpipe, irpipe_command, run};

fn link(first: &str, second: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("first.ll"), first).unwrap();
    fs::write(folder.path().join("second.ll"), second).unwrap();
    let arguments = ["link", "first.ll", "second.ll"];
    run(irpipe_command().args(arguments).current_dir(&folder), "")
}

#[test]
fn resolves_each_name_by_its_linkage() {
    let first = "
        $shared = comdat any
        @level = weak global i32 1
        @secret = internal global i32 10
        @list = appending global [1 x i32] [i32 1]
        declare i32 @other()
        define linkonce_odr i32 @shared() comdat { ret i32 5 }
        define i32 @main() {
          %level = load i32, ptr @level
          %secret = load i32, ptr @secret
          %other = call i32 @other()
          %part = add i32 %level, %secret
          %all = add i32 %part, %other
          ret i32 %all
        }";
    let second = "
        $shared = comdat any
        @level = global i32 2
        @secret = internal global i32 100
        @list = appending global [1 x i32] [i32 2]
        define linkonce_odr i32 @shared() comdat { ret i32 5 }
        define i32 @other() {
          %secret = load i32, ptr @secret
          %shared = call i32 @shared()
          %all = add i32 %secret, %shared
          ret i32 %all
        }";
    let linked = link(first, second).success();
    assert!(linked.contains("[2 x i32] [i32 1, i32 2]"), "{linked}");
    assert_eq!(linked.matches("define linkonce_odr").count(), 1);
    assert_eq!(irpipe(&["run", "-"], &linked).status, 2 + 10 + 100 + 5);
}

#[test]
fn the_name_of_an_intrinsic_follows_a_struct_that_is_renamed() {
    // Each module has one struct, and copies it.
    let declared = |structs: &[(&str, &str)]| {
        let mut linker = Linker::new();
        for (index, (name, fields)) in structs.iter().enumerate() {
            let suffix = if *name == "0" {
                "s_s.0".into()
            } else {
                format!("s_{name}s")
            };
            let text = format!(
                "%{name} = type {{ {fields} }}
                declare %{name} @llvm.ssa.copy.{suffix}(%{name})
                define void @f{index}(%{name} %x) {{
                  call %{name} @llvm.ssa.copy.{suffix}(%{name} %x)
                  ret void
                }}"
            );
            linker.add(&text.parse().unwrap()).unwrap();
        }
        let linked = linker.finish().unwrap();
        assert_eq!(linked.verify(), []);
        let text = linked.to_string();
        let lines = text.lines().filter(|line| line.starts_with("declare"));
        Vec::from_iter(lines.map(|line| line.split_once("copy.").unwrap().1.to_owned()))
    };
    assert_eq!(declared(&[("A", "i8"), ("A", "i8")]), ["s_As(%A)"]);
    assert_eq!(
        declared(&[("A", "i8"), ("A", "i16"), ("A", "i16"), ("A.0", "i32")]),
        ["s_As(%A)", "s_A.0s(%A.0)", "s_A.0.0s(%A.0.0)"]
    );
    assert_eq!(
        declared(&[("A.0", "i16"), ("A", "i8"), ("A", "i16")]),
        ["s_A.0s(%A.0)", "s_As(%A)"]
    );
    assert_eq!(
        declared(&[("0", "i8"), ("0", "i16")]),
        ["s_s.0(%0)", "s_s.0.1(%1)"]
    );
}

#[test]
fn a_conflict_names_both_files() {
    let definition = "define void @twice() { ret void }";
    let report = link(definition, definition).failure(1);
    for word in ["@twice", "first.ll", "second.ll"] {
        assert!(report.contains(word), "{report}");
    }
    assert!(!report.contains(".rs"), "{report}");

    let mut module: Module = definition.parse().unwrap();
    let error = module.link(&definition.parse().unwrap()).unwrap_err();
    assert_eq!(error.caller().unwrap().file(), file!());
    assert_eq!(module.functions().count(), 1);
}

#[test]
fn the_triple_and_the_layout_may_come_from_different_files() {
    let triple = "target triple = \"x86_64-unknown-linux-gnu\"";
    let layout = "target datalayout = \"e-i64:64\"";
    for linked in [link(triple, layout), link(layout, triple)].map(|it| it.success()) {
        assert!(
            linked.contains(triple) && linked.contains(layout),
            "{linked}"
        );
    }
}

/// The result has each of `wanted` and none of `unwanted`, whichever module comes first.
#[track_caller]
fn assert_links(one: &str, other: &str, wanted: &[&str], unwanted: &[&str]) {
    for linked in [link(one, other), link(other, one)].map(Outcome::success) {
        for text in wanted {
            assert!(linked.contains(text), "no `{text}` in\n{linked}");
        }
        for text in unwanted {
            assert!(!linked.contains(text), "`{text}` in\n{linked}");
        }
        irpipe(&["-disable-output"], &linked).success();
    }
}

#[track_caller]
fn assert_refused(one: &str, other: &str, reason: &str) {
    for report in [link(one, other), link(other, one)].map(|outcome| outcome.failure(1)) {
        assert!(report.contains(reason), "{report}");
    }
}

#[test]
fn an_alias_stays_with_the_definition_of_its_own_module() {
    let library = "
        @default_hook = alias i32 (), ptr @hook
        @table = internal constant ptr blockaddress(@hook, %one)
        define weak i32 @hook() {
          %target = load ptr, ptr @table
          indirectbr ptr %target, [label %one]
        one:
          ret i32 1
        }
        define i32 @through_name() {
          %result = call i32 @hook()
          ret i32 %result
        }";
    let program = "
        declare i32 @default_hook()
        declare i32 @through_name()
        define i32 @hook() { ret i32 20 }
        define i32 @main() {
          %default = call i32 @default_hook()
          %chosen = call i32 @through_name()
          %sum = add i32 %default, %chosen
          ret i32 %sum
        }";
    for linked in [link(library, program), link(program, library)].map(Outcome::success) {
        assert_eq!(irpipe(&["run", "-"], &linked).status, 21, "{linked}");
    }
}

#[test]
fn the_address_of_a_block_goes_with_its_function() {
    let weak = "
        @table = global ptr blockaddress(@run, %a)
        define weak void @run() {
          br label %a
        a:
          ret void
        }";
    let strong = "
        @own = global ptr blockaddress(@run, %a)
        define void @run() {
          br label %a
        a:
          unreachable
        }";
    let wanted = [
        "@table = global ptr inttoptr (i32 1 to ptr)",
        "@own = global ptr blockaddress(@run, %a)",
    ];
    assert_links(weak, strong, &wanted, &[]);
}

#[test]
fn aliases_and_local_members_go_with_their_comdat() {
    let member = |size: u32| {
        format!(
            "$c = comdat largest
            @c = global [{size} x i8] zeroinitializer, comdat
            @record{size} = private global ptr @c, section \"records\", comdat($c)
            @alias{size} = alias i8, ptr @c
            @user{size} = global ptr @alias{size}
            @llvm.used = appending global [1 x ptr] [ptr @record{size}]"
        )
    };
    let wanted = [
        "@c = global [8 x i8]",
        "@alias8 = alias",
        "@alias4 = external global",
        "[1 x ptr] [ptr @record8]",
    ];
    assert_links(&member(4), &member(8), &wanted, &["@record4"]);
}

#[test]
fn a_comdat_that_is_not_deduplicated_keeps_all_contents() {
    let variable = |linkage, value| {
        format!("$c = comdat nodeduplicate\n@c = {linkage} global i32 {value}, comdat")
    };
    let wanted = ["@c = global i32 2", "@0 = private global i32 1, comdat($c)"];
    assert_links(&variable("weak", 1), &variable("", 2), &wanted, &[]);

    let function = "$f = comdat largest\ndefine void @f() comdat { ret void }";
    assert_refused(function, function, "cannot be compared");
}

#[test]
fn metadata_keeps_what_code_needs_and_forgets_the_rest() {
    let module = "
        @needed = internal global i32 1
        @forgotten = internal global i32 2
        @user = global i32 3, !associated !0
        !list = !{!1}
        !0 = !{ptr @needed}
        !1 = !{ptr @forgotten, i32 7}";
    let wanted = ["!{ptr @needed}", "!{null, i32 7}"];
    assert_links(module, "", &wanted, &["poison"]);
}

#[test]
fn a_declaration_may_be_in_another_address_space() {
    let user = "@g = external global i32\n@p = global ptr @g";
    let wanted = ["@p = global ptr addrspacecast (ptr addrspace(1) @g to ptr)"];
    assert_links(
        user,
        "@g = addrspace(1) global i32 0",
        &wanted,
        &["external"],
    );
}

#[test]
fn appending_arrays_must_be_alike() {
    let array = "@a = appending global [1 x i8] [i8 1]";
    assert_links(array, "@a = external global i8", &["[1 x i8]"], &[]);
    assert_refused(array, &format!("{array}, section \"s\""), "section");
    assert_refused(
        array,
        "@a = appending constant [1 x i8] [i8 1]",
        "constness",
    );
    assert_refused(
        array,
        "@a = appending global [1 x i16] [i16 1]",
        "type of elements",
    );

    let of_structs = |name| {
        format!("{name} = type {{ i8 }}\n@a = appending global [1 x {name}] [{name} {{ i8 1 }}]")
    };
    assert_links(&of_structs("%0"), &of_structs("%named"), &["[2 x %"], &[]);
}

fn flag(behaviour: u32, key: &str, value: &str) -> String {
    format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 {behaviour}, !\"{key}\", {value}}}")
}

#[test]
fn module_flags_are_merged_by_their_behaviour() {
    let cases = [
        ((8, "i32 2"), (8, "i32 1"), "i32 8, !\"f\", i32 1"),
        ((7, "i32 2"), (7, "i32 1"), "i32 7, !\"f\", i32 2"),
        ((7, "i32 1"), (2, "i32 4"), "i32 7, !\"f\", i32 4"),
        ((4, "i32 1"), (1, "i32 4"), "i32 4, !\"f\", i32 1"),
        ((6, "!{i32 5}"), (6, "!{i32 5}"), "!{i32 5}"),
        ((5, "!{i32 5}"), (5, "!{i32 5}"), "!{i32 5, i32 5}"),
    ];
    for (one, other, merged) in cases {
        let [one, other] = [one, other].map(|(behaviour, value)| flag(behaviour, "f", value));
        assert_links(&one, &other, &[merged], &[]);
    }
    assert_refused(
        &flag(1, "f", "i32 1"),
        &flag(1, "f", "i32 2"),
        "different values",
    );
    assert_refused(
        &flag(1, "f", "i32 1"),
        &flag(2, "f", "i32 1"),
        "different behaviours",
    );
}

#[test]
fn a_minimum_that_one_side_lacks_is_zero() {
    let guarded = flag(8, "branch-target-enforcement", "i32 1");
    let wanted = ["\"branch-target-enforcement\", i32 0"];
    assert_links(&guarded, &flag(1, "wchar_size", "i32 4"), &wanted, &[]);
    // A module without any flags says nothing.
    assert_links(&guarded, "", &[], &wanted);

    let [old, new] = [(7, "i32 2"), (8, "i32 1")].map(|it| flag(it.0, "PIC Level", it.1));
    assert_links(&old, &new, &["i32 8, !\"PIC Level\", i32 1"], &[]);
}

#[test]
fn assembly_keeps_its_instruction_set() {
    let module =
        |set| format!("target triple = \"{set}v7-none-eabi\"\nmodule asm \"; {set} code\"");
    let wanted = [
        "\".thumb\"\nmodule asm \"; thumb code",
        "\".arm\"\nmodule asm \"; arm code",
    ];
    assert_links(&module("arm"), &module("thumb"), &wanted, &[]);
    assert_eq!(link(&module("arm"), &module("thumb")).stderr, "");
}

#[test]
fn the_later_version_of_an_apple_system_is_kept() {
    let [old, new] = ["9.3", "17.0"].map(|it| format!("target triple = \"arm64-apple-ios{it}\""));
    assert_links(&old, &new, &[&new], &[]);
}

const FOR_LLVM_15: &str = r#"
    @weak = extern_weak global i8
    @table = constant { [2 x ptr] } zeroinitializer
    @entry = global ptr getelementptr ({ [2 x ptr] }, ptr @table, i32 0, inrange i32 0, i32 1)
    declare void @llvm.lifetime.start.p0(i64, ptr)
    declare <2 x i32> @llvm.masked.load.v2i32.p0(ptr, i32, <2 x i1>, <2 x i32>)
    define i32 @old(ptr %p, <2 x i1> %mask) {
      %slot = alloca i32
      call void @llvm.lifetime.start.p0(i64 4, ptr %slot)
      call void @llvm.lifetime.start.p0(i64 4, ptr %p)
      %v = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr %p, i32 8, <2 x i1> %mask, <2 x i32> undef)
      ret i32 zext (i1 icmp ne (ptr @weak, ptr null) to i32)
    }
    !llvm.ident = !{!0}
    !0 = !{!"clang version 15.0.7"}"#;

const FOR_LLVM_22: &str = "
    declare void @llvm.lifetime.start.p0(ptr)
    define void @new() {
      %own = alloca i32
      call void @llvm.lifetime.start.p0(ptr %own)
      ret void
    }";

#[test]
fn old_forms_become_those_of_the_newest_release() {
    let wanted = [
        "@llvm.lifetime.start.p0(ptr %slot)",
        "(ptr align 8 %p, <2 x i1> %mask",
        "= icmp ne ptr @weak, null",
    ];
    let unwanted = ["inrange", "start.p0(ptr %p)", "i64 4"];
    assert_links(FOR_LLVM_15, FOR_LLVM_22, &wanted, &unwanted);
    // A module that names no release and needs none does not raise it.
    assert_links(FOR_LLVM_15, "@g = global i8 0", &["i64 4", "inrange"], &[]);

    let initializer = "@w = extern_weak global i8\n@g = global i1 icmp ne (ptr @w, ptr null)";
    assert_refused(initializer, FOR_LLVM_22, "release-mismatch");
    let [old, new] = ["i1", "void"].map(|result| {
        format!(
            "define void @returns_{result}() {{
              call {result} @llvm.coro.end(ptr null, i1 0, token none)
              ret void
            }}"
        )
    });
    assert_refused(&old, &new, "release-mismatch");
}

#[test]
fn a_module_keeps_its_release_when_another_is_linked_in() {
    let mut module: Module = FOR_LLVM_15.parse().unwrap();
    module.link(&FOR_LLVM_22.parse().unwrap()).unwrap();
    assert_eq!((module.release(), module.verify()), (15, vec![]));
    assert!(module.to_string().contains("start.p0(i64 -1, ptr %own)"));
}

#[test]
fn many_modules_leave_one_array_and_one_struct_for_each_shape() {
    let mut linker = Linker::new();
    for number in 0..300 {
        let length = number % 100;
        let text = format!(
            "%anon = type {{ [{length} x i8] }}
            @g{number} = global %anon zeroinitializer
            @llvm.used = appending global [1 x ptr] [ptr @g{number}]"
        );
        linker.add(&text.parse().unwrap()).unwrap();
    }
    let text = linker.finish().unwrap().to_string();
    assert_eq!(text.matches(" = type ").count(), 100);
    assert!(text.contains("[300 x ptr] [ptr @g0, ptr @g1,"));
}

#[test]
fn a_chain_of_named_structs_may_be_of_any_length() {
    let links = (1..30_000).map(|at| format!("%T{at} = type {{ %T{} }}\n", at - 1));
    let chain =
        String::from_iter(links) + "%T0 = type { i8 }\n@g = weak global %T29999 zeroinitializer";
    assert_eq!(
        link(&chain, &chain).success().matches(" = type ").count(),
        30_000
    );
}

#[test]
#[ignore = "needs clang 15, 19 and 22"]
fn a_program_may_be_compiled_by_several_releases() {
    let header = "struct Shape { virtual int size() { return 2; } }; int measure(Shape *);
        extern \"C\" int missing() __attribute__((weak));";
    let sources = [
        "int first() { Shape shape; return measure(&shape) + (missing ? 100 : 0); }",
        "int measure(Shape *shape) { Shape own; return shape->size() + own.size(); }",
        "int first(); int main() { Shape shape; return first() + measure(&shape); }",
    ];
    let folder = tempfile::tempdir().unwrap();
    let clang = |release: &str| {
        let mut clang = Command::new(format!("clang-{release}"));
        clang.current_dir(&folder).args(["-O1", "-g", "-fno-rtti"]);
        clang
    };
    for (release, source) in ["15", "19", "22"].into_iter().zip(sources) {
        let flags = ["-c", "-emit-llvm", "-xc++", "-", "-o", release];
        run(clang(release).args(flags), format!("{header}{source}")).success();
    }
    for (inputs, output) in [
        (["15", "19", "22"], "all.ll"),
        (["22", "19", "15"], "all.bc"),
    ] {
        let mut link = irpipe_command();
        link.current_dir(&folder).arg("link").args(inputs);
        let outcome = run(link.args(["-o", output]), "");
        assert_eq!((outcome.status, &*outcome.stderr), (0, ""));
        run(clang("22").arg(output), "").success();
        assert_eq!(
            run(&mut Command::new(folder.path().join("a.out")), "").status,
            8
        );
    }
}

#[test]
fn only_a_declaration_that_is_used_makes_a_weak_reference_strong() {
    let weak = "declare extern_weak void @hook()  @slot = global ptr @hook";
    let unused = link(weak, "declare void @hook()").success();
    assert!(
        unused.contains("declare extern_weak void @hook"),
        "{unused}"
    );
    let used = link(weak, "declare void @hook()  @other = global ptr @hook").success();
    assert!(used.contains("declare void @hook"), "{used}");
}

#[test]
fn a_linkonce_member_that_the_winning_comdat_lacks_stays_defined() {
    let shared = "$group = comdat any  @group = weak_odr global i32 0, comdat\n";
    let second = "define linkonce_odr i32 @extra() comdat($group) { ret i32 7 }
                  define i32 @main() { %seven = call i32 @extra()  ret i32 %seven }";
    let linked = link(shared, &format!("{shared}{second}")).success();
    assert_eq!(irpipe(&["run", "-"], &linked).status, 7);
}

#[test]
fn flags_are_compared_unsigned_and_with_their_types() {
    let flag = |behaviour: u8, value: &str| {
        format!("!llvm.module.flags = !{{!0}}  !0 = !{{i32 {behaviour}, !\"key\", {value}}}")
    };
    let larger = link(&flag(7, "i1 false"), &flag(7, "i1 true")).success();
    assert!(larger.contains("i1 true"), "{larger}");
    for [first, second] in [["i32 1", "i64 1"], ["!{null}", "!{}"]] {
        let report = link(&flag(1, first), &flag(1, second)).failure(1);
        assert!(report.contains("different values"), "{report}");
    }
}

#[test]
fn two_locals_of_one_name_are_no_exact_match() {
    let module = "$key = comdat exactmatch  @key = weak_odr global ptr @own, comdat
                  @own = internal global i8 1";
    assert!(
        link(module, module)
            .failure(1)
            .contains("different contents")
    );
}
