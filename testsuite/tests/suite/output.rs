//! `-o` on what is not a regular file, and when a write fails.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::process::Command;

use crate::support::{irpipe, irpipe_command, run};

const MODULE: &str = "@g = global i8 0\n";

#[test]
fn a_pipe_is_written_through() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    run(Command::new("mkfifo").arg(&pipe), "").success();
    let reader = std::thread::spawn({
        let pipe = pipe.clone();
        || fs::read_to_string(pipe).unwrap()
    });
    run(irpipe_command().arg("-o").arg(&pipe), MODULE).success();
    assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());
    assert!(reader.join().unwrap().ends_with(MODULE));
}

#[test]
fn a_device_is_written_through() {
    assert!(
        irpipe(&["-o", "/dev/stdout"], MODULE)
            .success()
            .ends_with(MODULE)
    );
    assert!(
        irpipe(&["-o", "/dev/full"], MODULE)
            .failure(1)
            .contains("No space left")
    );
    assert!(
        fs::metadata("/dev/full")
            .unwrap()
            .file_type()
            .is_char_device()
    );
}

#[test]
fn a_failure_in_mid_write_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("module.ll");
    let text: String = (0..5000)
        .map(|number| format!("@g{number} = global i8 0\n"))
        .collect();
    fs::write(&path, &text).unwrap();
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "ulimit -c 0; ulimit -f 8; exec \"$@\"", "sh"])
        .arg(irpipe_command().get_program());
    run(limited.arg(&path).arg("-o").arg(&path), "").failure(1);
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
}
