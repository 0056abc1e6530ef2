//! The command line: `opt`'s habits, and what happens to files.

use std::fs;
use std::process::{Command, Stdio};

use crate::support::{irpipe, irpipe_command, run};

const SLOT: &str = "\
define i32 @f(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %value = load i32, ptr %slot
  ret i32 %value
}
";

/// Enough for threads to be worth starting, and for a pipe to fill.
fn many_functions() -> String {
    let varied = |number: usize| {
        let stores =
            format!("  store i32 {number}, ptr %slot\n").repeat(if number.is_multiple_of(500) {
                3000
            } else {
                number % 7
            });
        SLOT.replace("@f", &format!("@f{number}"))
            .replace("  %value =", &format!("{stores}  %value ="))
    };
    (0..3000).map(varied).collect()
}

#[test]
fn flags_take_one_dash_or_two_and_a_value_either_way() {
    let expected = irpipe(&["-passes=mem2reg"], SLOT).success();
    assert!(expected.contains("ret i32 %x"));
    for arguments in [
        &["--passes=mem2reg", "-S"][..],
        &["-passes", "mem2reg", "--S", "-"],
        &["-p", "mem2reg", "-o", "-", "-j1", "-verify-each"],
        &[
            "-p=module(function( mem2reg ),verify)",
            "-o=-",
            "-j",
            "3",
            "--disable-verify",
        ],
    ] {
        assert_eq!(irpipe(arguments, SLOT).success(), expected, "{arguments:?}");
    }
    assert_eq!(
        irpipe(&["-passes=mem2reg", "-disable-output"], SLOT).success(),
        ""
    );
}

#[test]
fn the_old_syntax_gets_the_new_command() {
    let hint = irpipe(
        &["-S", "-mem2reg", "my file.ll", "--verify", "-o", "-dce"],
        "",
    )
    .failure(1);
    assert!(
        hint.contains(" -S -passes=mem2reg,verify 'my file.ll' -o -dce\n"),
        "{hint}"
    );
}

#[test]
fn a_misspelt_pass_is_pointed_at() {
    insta::assert_snapshot!(irpipe(&["-passes=dce,mem2rg"], SLOT).failure(1));
}

#[test]
fn describes_itself() {
    for (arguments, expected) in [
        (&["-help"][..], "--load-pass-plugin"),
        (&["-version"], "irpipe 0."),
        (&["-print-passes"], "alloca-copy<volatile;loops>"),
        (
            &[
                "-print-pipeline-passes",
                "-p",
                "mem2reg, dce,verify,print<loops>",
            ],
            "function(mem2reg,dce),verify,function(print<loops>)\n",
        ),
        (&["completions", "bash"], "--disable-verify"),
        (&["man-page"], ".TH irpipe 1"),
    ] {
        assert!(
            irpipe(arguments, "").success().contains(expected),
            "{arguments:?}"
        );
    }
}

#[test]
fn the_manual_names_every_flag_and_pass() {
    let page = |name| fs::read_to_string(crate::support::root().join("docs").join(name)).unwrap();
    let cli = page("cli.md");
    let help = irpipe(&["-help"], "").success();
    for flag in help
        .lines()
        .filter(|line| line.trim_start().starts_with('-'))
        .filter_map(|line| line.split_once("--")?.1.split([' ', '[']).next())
    {
        assert!(
            cli.contains(&format!("`-{flag}")),
            "docs/cli.md lacks -{flag}"
        );
    }
    let (passes, list) = (page("passes.md"), irpipe(&["-print-passes"], "").success());
    let (transforms, _) = list.split_once("Function analyses:").unwrap();
    for name in transforms
        .lines()
        .filter(|line| !line.contains("require<"))
        .filter_map(|line| line.strip_prefix("  ")?.split([' ', '<']).next())
    {
        assert!(
            passes.contains(&format!("`{name}`")),
            "docs/passes.md lacks {name}"
        );
    }
}

#[test]
fn output_is_the_same_at_every_thread_count() {
    let outcome = |jobs| {
        irpipe(
            &[
                "-passes=print<loops>,mem2reg,alloca-copy,dce",
                "-stats",
                jobs,
            ],
            many_functions(),
        )
    };
    let one = outcome("-j1");
    let eight = outcome("-j8");
    assert!(one.stderr == eight.stderr && one.success() == eight.success());
}

#[test]
fn optnone_is_skipped_with_one_note() {
    let ir = SLOT.replace(") {", ") noinline optnone {");
    let skipped = irpipe(&["-passes=mem2reg,verify,dce"], &ir);
    assert_eq!(skipped.stderr.matches("-ignore-optnone").count(), 1);
    assert!(skipped.success().contains("alloca"));
    assert!(
        !irpipe(&["-passes=mem2reg", "-ignore-optnone"], &ir)
            .success()
            .contains("alloca")
    );
}

#[test]
fn invalid_input_is_the_inputs_fault_also_without_verification() {
    let invalid = "define i8 @f() {\n  %a = add i8 %b, 1\n  %b = add i8 1, 1\n  ret i8 %a\n}\n";
    irpipe(&["-disable-verify"], invalid).success();
    for arguments in [&["-passes=dce"][..], &["-disable-verify", "-passes=verify"]] {
        assert!(
            irpipe(arguments, invalid)
                .failure(1)
                .contains("<stdin>:2:15")
        );
    }
}

#[test]
fn reads_utf16_and_byte_order_marks() {
    let expected = irpipe(&[], SLOT).success();
    let marked = format!("\u{feff}{SLOT}");
    assert_eq!(irpipe(&[], &marked).success(), expected);
    assert_eq!(
        irpipe(
            &[],
            Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes))
        )
        .success(),
        expected
    );
}

#[test]
fn names_the_invisible_characters_of_pasted_text() {
    for (input, cause) in [
        ("!0\u{a0}= !{}", "no-break space"),
        ("define void @f() {\n\u{a0} ret void\n}", "no-break space"),
        ("\x1b[1mdeclare void @f()", "colour code"),
    ] {
        let message = irpipe(&[], input).failure(1);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn says_what_an_input_is_when_it_is_not_ir() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |name: &str| run(irpipe_command().arg(name).current_dir(&folder), "").failure(1);
    fs::write(folder.path().join("main.c"), "int main(void) { return 0; }").unwrap();
    fs::write(folder.path().join("main.o"), b"\x7fELF\x02\x01").unwrap();
    fs::File::create(folder.path().join("huge.ll"))
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    assert!(refusal("main.c").contains("is C source"));
    assert!(refusal("main.o").contains("is an object file"));
    assert!(refusal(".").contains("it is a folder"));
    assert!(refusal("absent.ll").contains("cannot read `absent.ll`"));
    assert!(refusal("huge.ll").contains("limit of 2 GiB"));
    assert!(
        run(irpipe_command().env("PATH", ""), b"BC\xc0\xde")
            .failure(1)
            .contains("the bitcode is damaged at byte 4")
    );
}

#[test]
fn a_failed_run_leaves_the_output_and_a_good_one_may_replace_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("module.ll");
    fs::write(&path, SLOT).unwrap();
    run(irpipe_command().arg("-o").arg(&path), "define").failure(1);
    assert_eq!(fs::read_to_string(&path).unwrap(), SLOT);
    run(
        irpipe_command()
            .args(["-passes=mem2reg", "module.ll", "-o", "module.ll"])
            .current_dir(&folder),
        "",
    )
    .success();
    assert!(fs::read_to_string(&path).unwrap().contains("ret i32 %x"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn keeps_links_and_permissions_and_survives_a_full_disk() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file.ll", "link.ll"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();

    // A limit on the size of files makes writes fail as a full disk does.
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 8; exec \"$@\"", "sh"])
        .arg(irpipe_command().get_program());
    assert!(
        run(limited.arg("-o").arg(&file), many_functions())
            .failure(1)
            .contains("cannot write")
    );
    assert_eq!(
        (
            fs::read_to_string(&file).unwrap().as_str(),
            fs::read_dir(&folder).unwrap().count()
        ),
        ("old", 2)
    );

    for path in [&link, &file] {
        run(irpipe_command().arg("-o").arg(path), SLOT).success();
        assert!(link.is_symlink() && fs::read_to_string(&file).unwrap().contains("@f"));
        assert_eq!(
            fs::metadata(&file).unwrap().permissions().mode() & 0o777,
            0o640
        );
    }
}

#[test]
fn a_closed_stdout_ends_quietly() {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, many_functions()).unwrap();
    let mut child = irpipe_command()
        .arg(input.path())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), output.stderr.as_slice()),
        (Some(0), &b""[..])
    );
}

#[test]
fn bitcode_goes_out_and_in() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("module.bc");
    run(irpipe_command().arg("-o").arg(&path), SLOT).success();
    assert!(fs::read(&path).unwrap().starts_with(b"BC"));
    assert!(
        run(irpipe_command().arg("-passes=mem2reg").arg(&path), "")
            .success()
            .contains("ret i32 %x")
    );
    assert!(
        irpipe(&[], b"BC\xc0\xde cut short")
            .failure(1)
            .contains("the bitcode is damaged")
    );
}
