//! Stands before the functions at which a module is worth a snapshot, and then goes on into them.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Mutex, PoisonError};

use crate::llvm::{Handle, Llvm, RETURN_STATUS};
use crate::snapshot::{Scope, Snapshot};
use crate::{origins, own_file, system};

#[derive(Clone, Copy, PartialEq)]
enum Event {
    VerifyFunction,
    VerifyModule,
    /// The module may be half built, so a later snapshot replaces this one.
    Print,
    /// The module is written, optimised or compiled.
    Consume,
}

/// Each row has a function's symbol, and the register, from 0, that holds the module or function.
///
/// The stub keeps the registers of the arguments and then jumps, so it needs no signature.
macro_rules! checkpoints {
    ($($event:ident $register:literal $symbol:literal,)*) => {$(
        const _: () = {
            extern "C" fn before(registers: &[usize; 6], caller: usize) -> usize {
                let symbol = CStr::from_bytes_until_nul(concat!($symbol, "\0").as_bytes());
                let real = find_real(symbol.unwrap_or_default(), caller);
                examine(Event::$event, registers[$register], real);
                real
            }

            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            pub extern "C" fn stub() {
                std::arch::naked_asm!(
                    // The first push only aligns the stack.
                    "push rax; push r9; push r8; push rcx; push rdx; push rsi; push rdi",
                    "mov rdi, rsp; mov rsi, [rsp + 56]; call {}",
                    "pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop r11",
                    "jmp rax",
                    sym before,
                )
            }
        };
    )*};
}

checkpoints! {
    VerifyFunction 0 "LLVMVerifyFunction",
    VerifyFunction 0 "_ZN4llvm14verifyFunctionERKNS_8FunctionEPNS_11raw_ostreamE",
    VerifyFunction 2 "_ZN4llvm12VerifierPass3runERNS_8FunctionERNS_15AnalysisManagerIS1_JEEE",
    VerifyModule 0 "LLVMVerifyModule",
    VerifyModule 0 "_ZN4llvm12verifyModuleERKNS_6ModuleEPNS_11raw_ostreamEPb",
    VerifyModule 2 "_ZN4llvm12VerifierPass3runERNS_6ModuleERNS_15AnalysisManagerIS1_JEEE",
    Print 0 "LLVMDumpModule",
    Print 0 "LLVMPrintModuleToFile",
    Print 0 "LLVMPrintModuleToString",
    Print 0 "_ZNK4llvm6Module5printERNS_11raw_ostreamEPNS_24AssemblyAnnotationWriterEbb",
    Consume 0 "LLVMWriteBitcodeToFD",
    Consume 0 "LLVMWriteBitcodeToFile",
    Consume 0 "LLVMWriteBitcodeToMemoryBuffer",
    Consume 0 "_ZN4llvm18WriteBitcodeToFileERKNS_6ModuleERNS_11raw_ostreamEbPKNS_18ModuleSummaryIndexEbPSt5arrayIjLm5EE",
    Consume 0 "LLVMRunPasses",
    Consume 1 "LLVMRunPassManager",
    Consume 1 "_ZN4llvm6legacy11PassManager3runERNS_6ModuleE",
    Consume 2 "_ZN4llvm11PassManagerINS_6ModuleENS_15AnalysisManagerIS1_JEEEJEE3runERS1_RS3_",
    Consume 1 "LLVMTargetMachineEmitToFile",
    Consume 1 "LLVMTargetMachineEmitToMemoryBuffer",
    Consume 1 "LLVMCreateExecutionEngineForModule",
    Consume 1 "LLVMCreateInterpreterForModule",
    Consume 1 "LLVMCreateJITCompilerForModule",
    Consume 1 "LLVMCreateMCJITCompilerForModule",
    Consume 0 "LLVMOrcCreateNewThreadSafeModule",
}

/// The function that `caller` would have reached without this library.
///
/// The caller's own libraries come first: `RTLD_NEXT` misses one that was opened with `RTLD_LOCAL`.
fn find_real(symbol: &CStr, caller: usize) -> usize {
    let near = system::library_at(caller).and_then(|library| system::find(library, symbol));
    let real = near.or_else(|| system::find(system::RTLD_NEXT, symbol));
    // After a tail call, the return address is not in the library that made the call.
    let real = real.or_else(|| system::find_in_any_library(symbol));
    real.unwrap_or_else(|| {
        eprintln!("irpipe blame: no library has {symbol:?}");
        std::process::abort()
    })
}

/// A snapshot takes the whole module, so one for each sound function would take quadratic time.
/// After this many snapshots, their lints wait for the module.
const MOST_FOR_LINTS: u64 = 32;

/// What has been seen of a module.
#[derive(Default)]
struct History {
    /// The count of values when it was last verified.
    verified_at: Option<u64>,
    /// From then on it may be the optimiser's work, on which a lint says nothing of the program.
    is_consumed: bool,
    /// The snapshots that the next one of the whole module replaces.
    provisional: Vec<u64>,
    /// The snapshot of the latest print, and the count of values at that time.
    printed: Option<(u64, u64)>,
}

/// By a module's address and the serial of its first function, since addresses are used again.
static HISTORIES: Mutex<BTreeMap<(Handle, u64), History>> = Mutex::new(BTreeMap::new());
static SNAPSHOT_COUNT: Mutex<u64> = Mutex::new(0);

fn examine(event: Event, subject: Handle, real: usize) -> Option<()> {
    let llvm = Llvm::at(real)?;
    let module = match event {
        Event::VerifyFunction => (llvm.module_of)(subject),
        _ => subject,
    };
    if module == 0 {
        return None;
    }
    std::fs::write(own_file(".examined")?, "").ok()?;
    let is_function = event == Event::VerifyFunction;
    if is_function && (llvm.first_block)(subject) == 0 {
        return None;
    }
    let is_sound_function = is_function && (llvm.verify_function)(subject, RETURN_STATUS) == 0;

    let origins = origins::origins();
    let serial = origins
        .of((llvm.first_function)(module))
        .map(|it| it.serial);
    let mut histories = HISTORIES.lock().unwrap_or_else(PoisonError::into_inner);
    let mut unknown = History::default();
    let history = match serial {
        Some(serial) => histories.entry((module, serial)).or_default(),
        None => &mut unknown,
    };
    let is_unchanged = history.verified_at == Some(origins.count);
    let is_seen = history.is_consumed || is_unchanged;
    history.is_consumed |= event == Event::Consume;
    let mut number = SNAPSHOT_COUNT
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let file = |number: u64| own_file(&format!("-{number:010}.snapshot"));
    // The program has gone on building, so what it printed was not yet meant to be whole.
    if let Some((printed, _)) = history.printed.take_if(|it| it.1 != origins.count) {
        _ = std::fs::remove_file(file(printed)?);
    }
    let scope = match event {
        Event::VerifyFunction if is_sound_function && (is_seen || *number >= MOST_FOR_LINTS) => {
            return None;
        }
        Event::VerifyFunction => Scope::Function {
            function: subject,
            is_sound: is_sound_function,
        },
        Event::VerifyModule | Event::Consume if is_seen => Scope::ModuleIfBroken,
        _ if is_seen => return None,
        _ => Scope::Module,
    };

    *number += 1;
    if !is_function {
        for earlier in history.provisional.drain(..) {
            _ = std::fs::remove_file(file(earlier)?);
        }
    }
    if event == Event::Print {
        history.printed = Some((*number, origins.count));
    }
    if event == Event::Print || is_sound_function {
        history.provisional.push(*number);
    } else if event == Event::VerifyModule {
        history.verified_at = Some(origins.count);
    }
    let snapshot = Snapshot {
        llvm: &llvm,
        origins: &origins,
        module,
        scope,
    };
    snapshot.save(&file(*number)?)
}
