//! Plugins that are loaded at run time.
//!
//! Rust has no stable ABI, so no Rust type crosses. A plugin holds its own copy of irpipe and
//! exports one C function. The module goes in and comes back as text or bitcode, and everything
//! else as JSON. The plugin runs its passes under its own pass manager, which verifies, catches
//! panics and locates faults just as the host's does.
//!
//! If a plugin can run the whole pipeline, the host only lends it the input and later a place to
//! write to. The module is then read once and printed once, as if the passes were linked in.

#![allow(unsafe_code, reason = "this is the boundary between two compilations")]

mod guest;
#[cfg(feature = "cli")]
mod host;
mod wire;

use std::ffi::c_void;
use std::io;

use irpipe_ir::Source;
use irpipe_ir::internal::mapped_source;

use wire::{Request, Response};

#[cfg(feature = "cli")]
pub(crate) use host::load;

const INPUT_NAME: &str = "<input>";

/// What messages call the text that a plugin's pass has sent back.
pub(crate) fn output_name(pass: impl std::fmt::Display) -> String {
    format!("<module after {pass}>")
}

/// Whether the module has to be sent back after these steps.
fn may_change(steps: &[irpipe_passes::Step]) -> bool {
    steps.iter().any(|step| !step.pass().is_read_only())
}

/// The version of irpipe as one number: 1.2.3 is 1,002,003. Host and plugin must have the same,
/// since they exchange the library's own types, and a plugin runs built-in passes for its host.
/// The top byte tells builds of one version apart if their [`Call`]s differ.
const VERSION: u32 = ((size_of::<Call>() as u32) << 24)
    + number(env!("CARGO_PKG_VERSION_MAJOR")) * 1_000_000
    + number(env!("CARGO_PKG_VERSION_MINOR")) * 1_000
    + number(env!("CARGO_PKG_VERSION_PATCH"));

const fn number(digits: &str) -> u32 {
    match u32::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("a version is made of numbers"),
    }
}

/// Bytes that are lent for the length of one call.
#[repr(C)]
#[derive(Clone, Copy)]
struct Bytes {
    start: *const u8,
    length: usize,
}

impl Bytes {
    fn new(bytes: &[u8]) -> Self {
        Self {
            start: bytes.as_ptr(),
            length: bytes.len(),
        }
    }

    /// # Safety
    /// The slice that this was made from must outlive `'a`.
    unsafe fn get<'a>(self) -> &'a [u8] {
        // SAFETY: the two parts are those of a slice, which the caller says is alive.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

/// One request. The answer goes through the host's functions, so each side frees only what it
/// allocated.
#[repr(C)]
struct Call {
    request: Bytes,
    /// The host keeps these alive until the process ends if the request is
    /// [`RunOnText`](Request::RunOnText).
    module: Bytes,
    /// Is told of each part of such a text that has been read. It may be called on any thread.
    evict: unsafe extern "C" fn(part: Bytes),
    receiver: *mut c_void,
    /// Takes the next part of the module that goes with the response, and returns whether it could.
    write: unsafe extern "C" fn(receiver: *mut c_void, part: Bytes) -> bool,
    reply: unsafe extern "C" fn(receiver: *mut c_void, response: Bytes),
}

impl io::Write for &Call {
    fn write(&mut self, part: &[u8]) -> io::Result<usize> {
        // SAFETY: the receiver is the host's own, and the bytes outlive the call.
        if unsafe { (self.write)(self.receiver, Bytes::new(part)) } {
            Ok(part.len())
        } else {
            Err(io::Error::other("the host takes no more"))
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The entry point of every library that links irpipe. Its signature is the same in all versions.
///
/// Returns the plugin's [`VERSION`], and reads `call` only if that is `version`.
///
/// # Safety
/// If the versions agree, `call` must point to a [`Call`] whose parts stay valid until this
/// returns.
#[unsafe(no_mangle)]
unsafe extern "C" fn irpipe_plugin(version: u32, call: *const Call) -> u32 {
    if version == VERSION {
        // SAFETY: the caller's promise.
        let call = unsafe { &*call };
        // SAFETY: likewise.
        let request = unsafe { call.request.get() };
        let host_evict = call.evict;
        // SAFETY: the host is never unloaded, and the bytes outlive the call.
        let evict = move |part: &[u8]| unsafe { host_evict(Bytes::new(part)) };
        let serve = || {
            let request: Request = serde_json::from_slice(request)?;
            let text = match request {
                Request::RunOnText(..) => {
                    // SAFETY: for this request the host keeps the text alive for good.
                    mapped_source(INPUT_NAME, unsafe { call.module.get() }, evict)
                }
                // SAFETY: the text is copied before the call ends.
                _ => Source::new(INPUT_NAME, unsafe { call.module.get() }),
            };
            guest::respond(request, &text, &mut { call })
        };
        // A panic must not cross. The host takes the missing reply for a failure.
        if let Ok(response) = std::panic::catch_unwind(serve) {
            let response = response.unwrap_or_else(|error| Response::Refused(error.to_string()));
            let response = serde_json::to_vec(&response).expect("a response is plain data");
            // SAFETY: the receiver is the host's own, and the vector outlives the call.
            unsafe { (call.reply)(call.receiver, Bytes::new(&response)) };
        }
    }
    VERSION
}

/// The module as bitcode, if that can hold it and leaves nothing out.
fn as_bitcode(module: &irpipe_ir::Module) -> Option<Vec<u8>> {
    let (bitcode, dropped) = module.to_bitcode().ok()?;
    dropped.is_empty().then_some(bitcode)
}
