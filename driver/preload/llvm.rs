//! LLVM's C API, looked up in the library that the program uses. Its handles are the addresses of
//! the C++ objects, so it serves programs in C++ too.

use std::ffi::{CStr, c_char};

use crate::system;

/// A module, function, block or value. 0 is none.
pub type Handle = usize;
type Link = extern "C" fn(Handle) -> Handle;

/// `LLVMReturnStatusAction`: a verifier neither prints nor aborts.
pub const RETURN_STATUS: u32 = 2;

macro_rules! api {
    ($($field:ident = $symbol:literal: $type:ty,)*) => {
        pub struct Llvm {
            pub release: u32,
            $(pub $field: $type,)*
        }

        impl Llvm {
            /// The API of the library that has a function at `address`.
            pub fn at(address: usize) -> Option<Self> {
                let library = system::library_at(address)?;
                Some(Self {
                    release: release(library),
                    // SAFETY: each has had this type in every release.
                    $($field: unsafe {
                        std::mem::transmute::<usize, $type>(system::find(library, $symbol)?)
                    },)*
                })
            }
        }
    };
}

api! {
    first_function = c"LLVMGetFirstFunction": Link,
    next_function = c"LLVMGetNextFunction": Link,
    first_block = c"LLVMGetFirstBasicBlock": Link,
    next_block = c"LLVMGetNextBasicBlock": Link,
    first_instruction = c"LLVMGetFirstInstruction": Link,
    next_instruction = c"LLVMGetNextInstruction": Link,
    module_of = c"LLVMGetGlobalParent": Link,
    function_of_block = c"LLVMGetBasicBlockParent": Link,
    function_of_argument = c"LLVMGetParamParent": Link,
    block_of = c"LLVMGetInstructionParent": Link,
    as_instruction = c"LLVMIsAInstruction": Link,
    as_terminator = c"LLVMIsATerminatorInst": Link,
    as_argument = c"LLVMIsAArgument": Link,
    as_block = c"LLVMIsABasicBlock": Link,
    operand_count = c"LLVMGetNumOperands": extern "C" fn(Handle) -> u32,
    operand = c"LLVMGetOperand": extern "C" fn(Handle, u32) -> Handle,
    name = c"LLVMGetValueName": extern "C" fn(Handle) -> Text,
    print = c"LLVMPrintModuleToString": extern "C" fn(Handle) -> Text,
    verify_module = c"LLVMVerifyModule": extern "C" fn(Handle, u32, &mut Text) -> i32,
    verify_function = c"LLVMVerifyFunction": extern "C" fn(Handle, u32) -> i32,
}

/// A string of LLVM's.
#[repr(transparent)]
#[derive(Default)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> &[u8] {
        if self.0.is_null() {
            return b"";
        }
        // SAFETY: only LLVM makes one that is not null, and none is freed.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }
}

fn release(library: usize) -> u32 {
    type GetVersion = extern "C" fn(&mut u32, &mut u32, &mut u32);
    // The function is new in 16.
    let mut major = 15;
    if let Some(address) = system::find(library, c"LLVMGetVersion") {
        // SAFETY: this is its type.
        let get = unsafe { std::mem::transmute::<usize, GetVersion>(address) };
        get(&mut major, &mut 0, &mut 0);
    }
    major
}

/// The members of one of LLVM's lists.
pub fn list(owner: Handle, first: Link, next: Link) -> impl Iterator<Item = Handle> {
    let some = |handle| (handle != 0).then_some(handle);
    std::iter::successors(some(first(owner)), move |&member| some(next(member)))
}
