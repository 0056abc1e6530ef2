//! Compiles Lua with clang alone, and through `irpipe cc`.

use crate::IRPIPE;
use crate::measure::{command, race};

const CLANG: &str = "clang-22";
/// Where `make-corpus` keeps the sources.
const LUA: &str = "src/vendor/lua-src/lua-5.4.9";
/// There are some thirty sources, which evens out the noise.
const FEW_ROUNDS: usize = 2;

pub fn compare() {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("object.o");
    let flags = ["-O2", "-g", "-c", "-o", object.to_str().unwrap()];
    let wrapper = [&["cc", "-passes=verify", "--", CLANG], &flags[..]].concat();

    let mut alone = 0.0;
    let mut wrapped = 0.0;
    for entry in irpipe_testsuite::corpus().join(LUA).read_dir().unwrap() {
        let source = entry.unwrap().path();
        if source.extension().is_some_and(|extension| extension == "c") {
            let commands = [
                command(CLANG, &flags, &source),
                command(IRPIPE, &wrapper, &source),
            ];
            let [theirs, ours] = race(commands, FEW_ROUNDS);
            alone += theirs.milliseconds;
            wrapped += ours.milliseconds;
        }
    }
    let ratio = wrapped / alone;
    println!("Lua: {alone:.0} ms alone, {wrapped:.0} ms wrapped, {ratio:.2} times as long.");
}
