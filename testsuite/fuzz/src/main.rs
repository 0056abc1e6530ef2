//! Feeds libFuzzer's inputs to [`exercise`]. From `testsuite/`, with any folders of `.ll` and `.bc` files as seeds:
//!
//! ```text
//! mkdir -p fuzz/corpus
//! cargo fuzz run --sanitizer none module fuzz/corpus cases language ../lit -- -entropic=0 -timeout=15
//! ```

#![no_main]

mod exercise;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    exercise::exercise(text);
});
