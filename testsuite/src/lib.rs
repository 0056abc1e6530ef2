//! Helpers shared by the tests and benchmarks of irpipe.

#[cfg(doctest)]
#[doc = include_str!("../../docs/diagnostics.md")]
struct DiagnosticsPage;
