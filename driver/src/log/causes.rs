//! The common messages of LLVM, and what usually leads to each.

use irpipe_ir::Code;

/// Which part of LLVM has the message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Speaker {
    Verifier,
    Parser,
    /// A build of LLVM with assertions, which stops at the call that makes the fault.
    Assertion,
    /// The code generator, the JIT or the reader of bitcode. That a dump is valid says nothing
    /// about these.
    Tool,
}

/// What a message means when the dump does not have its fault. Printing loses who owns a value, and
/// a call's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hidden {
    /// A definition and its use are quoted. Older releases say this of another function's value
    /// too.
    Dominance,
    ForeignInstruction,
    ForeignArgument,
    ForeignBlock,
    OtherModule,
    Detached,
    CallType,
    /// Two types that print alike.
    Context,
    /// Printing hides nothing of this fault, so the dump was not taken when LLVM saw it.
    Nothing,
}

pub(super) struct Cause {
    /// Parts of the message that have stayed the same across releases, any of which identifies it.
    wordings: &'static [&'static str],
    pub speaker: Speaker,
    /// irpipe's codes for the same fault.
    pub codes: &'static [Code],
    pub hidden: Hidden,
    /// What is wrong. `{0}`, `{1}` and `{2}` stand for what LLVM has printed after the message,
    /// `{callee}` for the function that it calls, and `{'0}`, `{'1}` and `{'2}` for what the
    /// message itself has in apostrophes.
    pub headline: &'static str,
    pub help: &'static str,
}

/// The row for a message that is somewhere in a line, and where it starts.
pub(super) fn find(line: &str) -> Option<(usize, &'static Cause)> {
    let found = |cause: &'static Cause| {
        Some((
            cause.wordings.iter().find_map(|words| line.find(words))?,
            cause,
        ))
    };
    // The parser's words are plain English, so they count only as an error.
    let may_speak = |cause: &&Cause| cause.speaker != Speaker::Parser || line.contains("rror");
    CAUSES
        .iter()
        .filter(may_speak)
        .filter_map(found)
        .min_by_key(|(start, _)| *start)
}

/// For a log that has only the verifier's last word.
pub(super) const NO_REASON: Cause = Cause {
    wordings: &[],
    speaker: Speaker::Verifier,
    codes: &[],
    hidden: Hidden::Nothing,
    headline: "LLVM refused the module, but its reason is not in this log",
    help: "the verifier prints its reason on stderr before this line; call `verifyModule(M, &errs())` to get it",
};

macro_rules! causes {
    ($($speaker:ident [$($wording:literal),+] [$($code:ident),*] $hidden:ident $headline:literal $help:literal;)*) => {
        const CAUSES: &[Cause] = &[$(Cause {
            wordings: &[$($wording),+],
            speaker: Speaker::$speaker,
            codes: &[$(Code::$code),*],
            hidden: Hidden::$hidden,
            headline: $headline,
            help: $help,
        }),*];
    };
}

causes! {
    // Values and where they are.
    Verifier ["Instruction does not dominate all uses"] [Dominance, UndefinedName, BadRef] Dominance
        "{0} is used by {1} where it need not have been computed"
        "insert the use after the definition, or merge the paths with a phi or through an `alloca` in the entry block";
    Verifier ["Only PHI nodes may reference their own value"] [Dominance] Dominance
        "{0} uses its own result"
        "`replaceAllUsesWith` also changes the new instruction's operand; set that operand afterwards";
    Verifier ["Referring to an instruction in another function"] [UndefinedName, BadRef] ForeignInstruction
        "{0} uses an instruction of another function"
        "give each function its own table of variables, and pass a captured value as an argument or through an environment";
    Verifier ["Referring to an argument in another function"] [UndefinedName, BadRef] ForeignArgument
        "{0} uses an argument of another function"
        "give each function its own table of variables; after moving or cloning code, map the old arguments to the new";
    Verifier ["Referring to a basic block in another function"] [UndefinedName, BadRef] ForeignBlock
        "{0} names a block of another function, or one that is in none"
        "add each block to its function, and start each function with no saved blocks, such as a loop's exit";
    Verifier ["Referencing function in another module", "Referencing global in another module",
        "Global is referenced in a different module", "Global is used by function in a different module",
        "Referencing personality function in another module"] [UndefinedName] OtherModule
        "a function or global of one module is used in another"
        "look the name up in the current module, and declare it there if it is missing; do not keep globals from one module to the next";
    Verifier ["Instruction referencing instruction not embedded", "Global is referenced by parentless instruction",
        "Instruction not embedded in basic block", "Use of instruction is not an instruction"] [BadRef, UndefinedName] Detached
        "an instruction that is in no block uses a value, or is used"
        "insert every instruction that is made; use `eraseFromParent`, not `removeFromParent`, to be rid of one";
    Verifier ["Instruction has null operand", "Operand is null"] [Syntax] Nothing
        "an operand of {0} is a null pointer of C++"
        "a step of the front end returned no value, as for an unknown name or a statement; check each result before using it";
    Verifier ["Instruction has a name, but provides a void value"] [TypeMismatch, Syntax] Nothing
        "{0} gives no result, but has a name"
        "pass no name when building a call of a `void` function";
    Verifier ["Instruction operands must be first-class values"] [TypeMismatch, InvalidOperand, BadRef] Nothing
        "an operand of {0} has no value, as the result of a `store` or of a `void` call has none"
        "use the stored value, not the `store`, and do not use the result of a `void` call";

    // Blocks.
    Verifier ["Basic Block in function", "Basic Block does not have terminator"] [MissingTerminator, CodeAfterTerminator, ValueNumber] Nothing
        "{0} does not end in a terminator"
        "blocks never fall through: end each with `br`, `ret` or `unreachable`, add nothing after that, and verify only when all are finished";
    Verifier ["Terminator found in the middle of a basic block"] [CodeAfterTerminator, ValueNumber] Nothing
        "{0} has instructions after its terminator"
        "after a `return`, `break` or `continue`, add no branch to the next block: ask whether the block has a terminator first";
    Verifier ["Entry block to function must not have predecessors"] [BranchToEntry] Nothing
        "something branches to the entry block, {0}"
        "give the loop a header of its own, and let the entry block branch to it";
    Verifier ["PHINode should have one entry for each predecessor", "PHI nodes must have at least one entry"]
        [PhiPredecessors] Nothing
        "the phi {0} does not have one entry for each edge into its block"
        "add an entry with each new edge, and remove one with each edge that goes (`removePredecessor`)";
    Verifier ["PHI node entries do not match predecessors"] [PhiPredecessors] Nothing
        "the entries of the phi {0} do not match the edges into its block: LLVM found {1} where it expected {2}"
        "name the block that the edge really leaves: the builder's current block after the arm was generated, not its first";
    Verifier ["PHI node has multiple entries for the same basic block"] [PhiPredecessors] Nothing
        "the phi {0} has different values for {1}"
        "give all edges from one block the same value, or split one of them";
    Verifier ["PHI nodes not grouped at top of basic block"] [PhiPosition] Nothing
        "the phi {0} stands after another kind of instruction"
        "insert phis at the very start of their block, and other code at its first insertion point";
    Verifier ["Duplicate integer as switch case"] [DuplicateCase] Nothing
        "a `switch` has two cases for one value"
        "report the second case in the front end, or leave it out";

    // Types.
    Verifier ["Function return type does not match operand type of return inst"] [TypeMismatch] Context
        "the `ret` gives {returned}, but its function returns {1}"
        "convert the value, or build the aggregate with `insertvalue`; or change the function's return type";
    Verifier ["Found return instr that returns non-void in Function of void return type"] [TypeMismatch] Context
        "the `ret` gives {returned}, but its function returns void"
        "write `ret void`, or change the function's return type";
    Verifier ["Both operands to a binary operator are not of the same type",
        "Both operands to ICmp instruction are not of the same type",
        "Both operands to FCmp instruction are not of the same type"] [TypeMismatch] Context
        "{0} has operands of two types{types}"
        "convert one operand to the type of the other, and make each constant with the type of its neighbour";
    Verifier ["Integer arithmetic operators only work with integral types", "Logical operators only work with integral types",
        "Shifts only work with integral types", "Invalid operand types for ICmp instruction"] [TypeMismatch] Nothing
        "{0} is an operation on integers, but its operands are none"
        "use `fadd`, `fcmp` and their kin for floats; if an operand is a variable's address, `load` it first";
    Verifier ["Floating-point arithmetic operators only work with floating-point types",
        "Invalid operand types for FCmp instruction"] [TypeMismatch] Nothing
        "{0} is an operation on floats, but its operands are none"
        "use `add`, `icmp` and their kin for integers, or convert with `sitofp`; if an operand is an address, `load` it first";
    Verifier ["Branch condition is not 'i1' type"] [TypeMismatch] Context
        "the condition of a `br` is no i1"
        "compare the value with zero (`icmp ne`), and branch on that";
    Verifier ["PHI node operands are not the same type as the result"] [TypeMismatch] Context
        "an entry of the phi {0} has another type than the phi"
        "convert each value at the end of the block that it comes from";
    Verifier ["Invalid operands for select instruction", "Switch constants must all be same type as switch value"]
        [TypeMismatch] Context
        "the operands of {0} do not agree in type"
        "give the choices one type, and a `select` an i1 to choose by";
    Verifier ["Stored value type does not match pointer operand type", "Explicit load/store type does not match pointee type"]
        [TypeMismatch] Context
        "{0} accesses another type than its pointer points to"
        "convert the value, or cast the pointer; a variable's `alloca` is a pointer to its type, so one `load` may be missing";
    Verifier ["Load operand must be a pointer", "Store operand must be a pointer", "GEP base pointer is not a vector"]
        [TypeMismatch] Nothing
        "the address of {0} is no pointer"
        "pass the `alloca` and not what was loaded from it; a `store` takes the value first, and then the address";
    Verifier ["Invalid indices for GEP pointer type", "GEP is not of right type for indices"] [TypeMismatch, InvalidOperand] Nothing
        "the indices of {0} do not fit its type"
        "start with a zero index, and pick a struct's field with a constant i32";
    Verifier ["GEP into unsized type", "Cannot allocate unsized type", "loading unsized types is not allowed",
        "storing unsized types is not allowed"] [UnsizedType, TypeMismatch] Nothing
        "{0} needs the size of a type that has none"
        "give the struct its body before it is used; `void` and function types have no size";
    Verifier ["Invalid bitcast", "DestTy too big for Trunc", "Type too small for ZExt", "Type too small for SExt",
        "ZExt only operates on integer", "SExt only operates on integer", "Trunc only operates on integer"]
        [TypeMismatch] Nothing
        "the cast {0} does not fit its two types"
        "choose the cast by both types: none if they are equal, `trunc` or an extension between integers, `ptrtoint` from a pointer";
    Verifier ["Global variable initializer type does not match global variable type"] [TypeMismatch, InvalidGlobal] Context
        "the initializer of {0} has another type than the variable"
        "make the variable with the type of its initializer; a string's array has one more byte for its zero";
    Verifier ["Function context does not match Module context", "Attribute list does not match Module context",
        "MDNode context does not match Module context"] [] Context
        "something in the module was made in another `LLVMContext`"
        "make every type, constant and attribute in the module's own context, and not in the global one";

    // Calls.
    Verifier ["Incorrect number of arguments passed to called function",
        "Called function requires more parameters than were provided"] [] CallType
        "the call of {callee} has another number of arguments than its function type has parameters"
        "pass one argument for each parameter, hidden ones such as `this` included; declare a variadic function with `...`";
    Verifier ["Call parameter type does not match function signature"] [] CallType
        "the call of {callee} passes {0} for a parameter of type {1}"
        "convert the argument, or `load` it if it is a variable's address; or correct the function's type";
    Verifier ["Called function is not the same type as the call", "Called function must be a pointer"] [TypeMismatch] CallType
        "what {0} calls is no function of the call's type"
        "give the call the callee's function type, and `load` a function pointer from its variable first";
    Verifier ["Intrinsic has incorrect", "Intrinsic name not mangled correctly", "Intrinsic called with incompatible signature",
        "Intrinsic has too few arguments"] [IntrinsicSignature] Nothing
        "an intrinsic is declared or called with a type that it does not have: {0}"
        "let LLVM declare it (`Intrinsic::getOrInsertDeclaration`), with only the overloaded types";
    Verifier ["immarg operand has non-immediate parameter"] [IntrinsicCall, InvalidCall] Nothing
        "an intrinsic is given {0} where it needs a constant"
        "pass a constant, or branch and call it once for each value";
    Verifier ["Wrong types for attribute", "applied to incompatible type", "Attribute after last parameter"]
        [InvalidAttribute] Nothing
        "an attribute of {0} does not fit the type or the number of its parameters"
        "index 0 is the result and parameters count from 1; when a signature changes, rebuild its attributes";

    // Exceptions.
    Verifier ["Block containing LandingPadInst must be jumped to only by the unwind edge"] [ExceptionHandling] Nothing
        "the block of the landing pad {0} is reached by another edge than the unwinding of an `invoke`"
        "put the shared code in a block of its own, and let both the pad and the branch go there";
    Verifier ["LandingPadInst not the first non-PHI instruction", "The unwind destination does not have an exception handling"]
        [PadPosition, ExceptionHandling] Nothing
        "a block that an `invoke` unwinds to does not start with its pad: see {0}"
        "build the `landingpad` first, and insert other code at the block's first insertion point";
    Verifier ["needs to be in a function with a personality"] [ExceptionHandling] Nothing
        "{0} stands in a function that has no personality"
        "give the function one, such as `__gxx_personality_v0`";

    // Globals and debug info.
    Verifier ["Global is external, but doesn't have external or weak linkage", "invalid linkage for function declaration"]
        [InvalidGlobal] Nothing
        "{0} is private or internal, but has no definition"
        "give it a body or an initializer, or make it `external`";
    Verifier ["!dbg attachment points at wrong subprogram", "mismatched subprogram between"] [DebugInfo] Nothing
        "a debug location or variable belongs to another function than the one that it is used in"
        "reset the builder's current location when it starts on a function, and restore it after a nested one";
    Verifier ["inlinable function call in a function with debug info must have a !dbg"] [DebugInfo] Nothing
        "the call of {callee} has no debug location, though both functions have debug info"
        "set the builder's current location before the call; line 0 will do for code that has no source";
    Verifier ["DISubprogram attached to more than one function", "function definition may only have a distinct !dbg"]
        [DebugInfo] Nothing
        "a function does not have a `distinct` !DISubprogram of its own"
        "make one for each definition, also for a copy, with `DISPFlagDefinition`";
    Verifier ["Expected no forward declarations", "All nodes should be resolved"] [] Nothing
        "debug info still has temporary nodes"
        "call `DIBuilder::finalize` before verifying";

    Assertion ["Calling a function with a bad signature", "Calling a function with bad signature"] [] Nothing
        "a call was being built with arguments that do not fit its function type"
        "print the function type and each argument just before the call is built";
    Assertion ["Cannot create binary operator with two operands of differing type",
        "All operands to PHI node must be the same type", "replaceAllUses of value with new value of different type"] [] Nothing
        "an instruction was being given values of two types where it needs one"
        "print both values just before this call; convert one, or make the constant with the other's type";
    Assertion ["Invalid cast!"] [] Nothing
        "a cast was being built that does not fit its two types"
        "print the value and the type just before this call, and choose the cast by both";
    Assertion ["Ptr must have pointer type", "Ptr must be a pointer to Val type"] [] Nothing
        "a `load` or `store` was being built with an address that does not fit"
        "pass the `alloca` and not what was loaded from it; a `store` takes the value first, and then the address";
    Assertion ["argument of incompatible type"] [] Nothing
        "a `cast<>` in C++ was given a value or type of another class"
        "find the caller in the stack trace, and print the value there; `dyn_cast` lets the code ask first";
    Assertion ["Use still stuck around after Def is destroyed", "Uses remain when a value is destroyed"] [] Nothing
        "a value was deleted while something still used it"
        "call `replaceAllUsesWith` before erasing it, and erase users before what they use";

    Tool ["Cannot select: "] [] Nothing
        "the code generator has no instruction for an operation"
        "check the triple, the code model and the target features; an intrinsic of one target does not work on another";
    Tool ["Bad machine code: "] [] Nothing
        "a pass of the code generator has broken the machine code, which irpipe does not read"
        "`llc -verify-machineinstrs` names the pass, and `irpipe reduce --test=...` shrinks the input";
    Tool ["Symbols not found: ", "which could not be resolved"] [] Nothing
        "the JIT cannot find a function or variable that the module only declares"
        "define it in a module that the JIT has, or export it from the host: `extern \"C\"`, and link with `-rdynamic`";
    Tool ["(Producer: 'LLVM"] [] Nothing
        "bitcode of {'0} was given to {'1}, which cannot read it"
        "a release reads only its own bitcode and older; use tools that are at least as new as the compiler";

    Parser ["stored value and pointer type do not match", "explicit pointee type doesn't match"] [TypeMismatch] Nothing
        "{0} accesses another type than its pointer points to"
        "convert the value, or cast the pointer; a variable's `alloca` is a pointer to its type, so one `load` may be missing";
    Parser ["defined with type"] [TypeMismatch] Nothing
        "{'0} is {'1}, but is used as {'2}"
        "bring both to one type: convert {'0}, or the value that it is used with";
    Parser ["use of undefined value"] [UndefinedName] Nothing
        "{'0} is used, but is not defined"
        "a local name must be defined in the same function, and a function or global must be declared in the module";
    Parser ["use of undefined type", "use of undefined metadata", "use of undefined comdat"] [UndefinedName] Nothing
        "a type, node or comdat is used, but is not defined"
        "give LLVM the whole module, not one function of it";
    Parser ["expected to be numbered"] [ValueNumber] Nothing
        "a nameless value has a number that is taken or out of order"
        "nameless arguments, blocks and calls with a result take numbers too; give values names, and the counting ends";
    Parser ["multiple definition of local value", "invalid redefinition of function", "redefinition of global"] [Redefinition] Nothing
        "{'0} is defined a second time"
        "give each result a fresh name, keep a variable that changes in an `alloca`, and declare each function once";
    Parser ["expected instruction opcode"] [MissingTerminator, Syntax] Nothing
        "LLVM's parser wanted an instruction here"
        "if this is a label or `}`, the block above lacks its terminator; if it is an instruction, this LLVM may be too old for it";
    Parser ["value doesn't match function result type"] [TypeMismatch] Nothing
        "a `ret` gives another type than its function returns, which is {'0}"
        "convert the value, or change the function's return type";
    Parser ["expected comma after load's type", "expected comma after getelementptr's type"] [OldSyntax] Nothing
        "this is the syntax of LLVM 3.6 or older"
        "write the type first, as in `load i32, ptr %p`";
    Parser ["ptr type is only supported in -opaque-pointers mode"] [] Nothing
        "this LLVM is too old for the type `ptr`"
        "use LLVM 15 or later";
    Parser ["expected top-level entity"] [Syntax] Nothing
        "LLVM's parser found something that is no definition"
        "keep other output out of the file; a byte order mark, UTF-16, or a `}` too many above has this effect too";
    Parser ["expected type", "expected value token", "unterminated attribute group"] [Syntax, TypeMismatch, BadRef] Nothing
        "LLVM's parser could not go on in this line{types}"
        "if a newer LLVM wrote the text, read it with that release; else look at the word over the caret";
    Parser ["constant must have integer type", "floating point constant invalid for type", "constant expression type mismatch",
        "null must be a pointer type"] [TypeMismatch, InvalidConstant] Nothing
        "a constant does not fit the type before it"
        "write `1.0` for a float, `null` for a pointer and the exact length for a string; a `float` must be exact, or in hexadecimal";
    Parser ["invalid cast opcode for cast from"] [TypeMismatch] Nothing
        "this cast cannot go from {'0} to {'1}"
        "choose the cast by both types: none if they are equal, `trunc` or an extension between integers, `ptrtoint` from a pointer";
    Parser ["instructions returning void cannot have a name"] [TypeMismatch, Syntax] Nothing
        "an instruction that gives no result has a name"
        "drop the `%name =` before a `store` or a `void` call";
    Parser ["invalid getelementptr indices", "base element of getelementptr must be sized"] [TypeMismatch, InvalidOperand, UnsizedType] Nothing
        "the indices of a `getelementptr` do not fit its type"
        "define the struct before its use, start with a zero index, and pick a field with a constant i32";
}
