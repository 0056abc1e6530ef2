//! How a pass or an analysis is declared: a plain function, and one statement that registers it.

use irpipe_ir::{Function, FunctionEditor, Module, Result};

use crate::context::cache::ErasedAnalysis;
use crate::{LoopEditor, PassContext};

/// Registers a function pass, which runs on every defined function, several at a time.
///
/// The function takes `&mut FunctionEditor`, or `&Function` if it only reads, and then a
/// [`PassContext`] if it wants analyses, parameters, statistics or remarks. Options may follow it:
///
/// - `parameters = "flag;number=N;word=TEXT"`: what may stand between `<` and `>` after the name.
/// - `required = true`: run on `optnone` functions too, as read-only passes always do.
/// - `accepts_broken_dominance = true`: a pipeline that starts with this pass takes input with that
///   fault.
/// - `ignore_calls = "^my_hook_"`, `ignore_globals = "^my_counter"`: regular expressions for the
///   hooks and counters that the pass adds, which the check of behaviour is to overlook.
///
/// ```
/// use irpipe::{FunctionEditor, Module, Opcode, PassContext, Pipeline, Result, function_pass};
///
/// function_pass!("drop-fences", "Erases every fence", drop_fences);
///
/// fn drop_fences(f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
///     for inst in f.instructions() {
///         if f.opcode(inst) == Opcode::Fence {
///             f.erase(inst)?;
///             context.count("fences erased", 1);
///         }
///     }
///     Ok(())
/// }
///
/// let mut module: Module = "define void @f() {\n  fence seq_cst\n  ret void\n}".parse()?;
/// "drop-fences".parse::<Pipeline>()?.run(&mut module).into_result()?;
/// assert!(!module.to_string().contains("fence"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! function_pass {
    ($($arguments:tt)*) => { $crate::__register_pass!(FunctionPass function $($arguments)*); };
}

/// Registers a loop pass, which runs on every loop, the innermost first.
///
/// The function takes `&mut LoopEditor`, and then a [`PassContext`] if it wants one. It gets its
/// loop in simplified and LCSSA form, and is blamed if it does not leave the function so. See
/// [`LoopEditor`]. The options are those of [`function_pass!`].
///
/// ```
/// use irpipe::{LoopEditor, Module, PassContext, Pipeline, Result, loop_pass};
///
/// loop_pass!("loop-sizes", "Prints the size of each loop", loop_sizes);
///
/// fn loop_sizes(l: &mut LoopEditor, context: &mut PassContext) -> Result<()> {
///     writeln!(context, "{}: {} instructions", l.display(l.header()), l.instructions().len());
///     Ok(())
/// }
///
/// let mut module: Module = "define void @f() {\n  br label %spin\nspin:\n  br label %spin\n}".parse()?;
/// let report = "loop(loop-sizes)".parse::<Pipeline>()?.run(&mut module);
/// assert_eq!(report.to_string(), "%spin: 1 instructions\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! loop_pass {
    ($($arguments:tt)*) => { $crate::__register_pass!(LoopPass of_loop $($arguments)*); };
}

/// Registers a call-graph pass, which runs on callees before their callers.
///
/// The function takes `&mut [FunctionEditor]`, or `&[FunctionEditor]` if it only reads, and then a
/// [`PassContext`] if it wants one. The editors are those of one strongly connected component of
/// the call graph: a single function, unless several call one another. The finished body of each
/// callee outside it can be read, through [`Module::function`]. The options are those of
/// [`function_pass!`].
///
/// ```
/// use irpipe::{FunctionEditor, Module, PassContext, Pipeline, Result, cgscc_pass};
///
/// cgscc_pass!("bottom-up", "Prints functions after their callees", bottom_up);
///
/// fn bottom_up(functions: &[FunctionEditor], context: &mut PassContext) -> Result<()> {
///     for f in functions {
///         writeln!(context, "{}", f.name());
///     }
///     Ok(())
/// }
///
/// let mut module: Module = "
///     define void @caller() {
///       call void @callee()
///       ret void
///     }
///     define void @callee() {
///       ret void
///     }".parse()?;
/// let report = "cgscc(bottom-up)".parse::<Pipeline>()?.run(&mut module);
/// assert_eq!(report.to_string(), "callee\ncaller\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! cgscc_pass {
    ($($arguments:tt)*) => { $crate::__register_pass!(CgsccPass cgscc $($arguments)*); };
}

/// Registers a module pass, which sees every function and global at once, `optnone` functions too.
///
/// The function takes `&mut Module`, or `&Module` if it only reads, and then a [`PassContext`] if
/// it wants one. The options are those of [`function_pass!`].
///
/// ```
/// use irpipe::{Module, PassContext, Pipeline, Result, module_pass};
///
/// module_pass!("census", "Prints the number of definitions", census);
///
/// fn census(module: &Module, context: &mut PassContext) -> Result<()> {
///     writeln!(context, "{} defined", module.functions().count());
///     Ok(())
/// }
///
/// let mut module: Module = "define void @f() {\n  ret void\n}".parse()?;
/// let report = "census".parse::<Pipeline>()?.run(&mut module);
/// assert_eq!(report.to_string(), "1 defined\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! module_pass {
    ($($arguments:tt)*) => { $crate::__register_pass!(ModulePass module $($arguments)*); };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __register_pass {
    ($signature:ident $level:ident $name:expr, $description:expr, $run:expr $(, $option:ident = $value:expr)* $(,)?) => {
        $crate::__private::inventory::submit! {
            $crate::__private::Registration::new(
                $name,
                $description,
                ::core::module_path!(),
                $crate::__private::Code::$level(&$run, |unit, context| {
                    $crate::__private::$signature::run(&$run, unit, context)
                }),
            )$(.$option($value))*
        }
    };
}

/// One statement of [`function_pass!`] or one of the other macros.
pub struct Registration {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    /// The Rust module that registered it.
    pub(crate) origin: &'static str,
    pub(crate) code: Code,
    pub(crate) parameters: &'static str,
    pub(crate) required: bool,
    pub(crate) accepts_broken_dominance: bool,
    pub(crate) ignore_calls: Option<&'static str>,
    pub(crate) ignore_globals: Option<&'static str>,
}

inventory::collect!(Registration);

#[allow(missing_docs, reason = "documented as the options of the macros")]
impl Registration {
    pub const fn new(
        name: &'static str,
        description: &'static str,
        origin: &'static str,
        code: Code,
    ) -> Self {
        Self {
            name,
            description,
            origin,
            code,
            parameters: "",
            required: false,
            accepts_broken_dominance: false,
            ignore_calls: None,
            ignore_globals: None,
        }
    }

    pub const fn parameters(self, parameters: &'static str) -> Self {
        Self { parameters, ..self }
    }

    pub const fn required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    pub const fn ignore_calls(self, pattern: &'static str) -> Self {
        Self {
            ignore_calls: Some(pattern),
            ..self
        }
    }

    pub const fn ignore_globals(self, pattern: &'static str) -> Self {
        Self {
            ignore_globals: Some(pattern),
            ..self
        }
    }

    pub const fn accepts_broken_dominance(self, accepts_broken_dominance: bool) -> Self {
        Self {
            accepts_broken_dominance,
            ..self
        }
    }
}

pub(crate) type RunOnFunction = fn(&mut FunctionEditor, &mut PassContext) -> Result<()>;
pub(crate) type RunOnModule = fn(&mut Module, &mut PassContext) -> Result<()>;

pub(crate) type RunOnLoop = fn(&mut LoopEditor, &mut PassContext) -> Result<()>;
pub(crate) type RunOnComponent = fn(&mut [FunctionEditor], &mut PassContext) -> Result<()>;

/// What was registered, with the signatures made alike.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "only the macros name these")]
pub enum Code {
    Function {
        run: RunOnFunction,
        is_read_only: bool,
    },
    Module {
        run: RunOnModule,
        is_read_only: bool,
    },
    Loop {
        run: RunOnLoop,
    },
    Cgscc {
        run: RunOnComponent,
        is_read_only: bool,
    },
    Analysis(&'static dyn ErasedAnalysis),
    /// What `require<name>` does.
    ModuleAnalysis(RunOnModule),
}

#[allow(missing_docs, reason = "only the macros call these")]
impl Code {
    pub const fn function<P: FunctionPass<Shape>, Shape>(_: &P, run: RunOnFunction) -> Self {
        Self::Function {
            run,
            is_read_only: P::IS_READ_ONLY,
        }
    }

    pub const fn module<P: ModulePass<Shape>, Shape>(_: &P, run: RunOnModule) -> Self {
        Self::Module {
            run,
            is_read_only: P::IS_READ_ONLY,
        }
    }

    /// Even a loop pass that only reads has its loops put in form first, so none counts as
    /// read-only.
    pub const fn of_loop<P: LoopPass<Shape>, Shape>(_: &P, run: RunOnLoop) -> Self {
        Self::Loop { run }
    }

    pub const fn cgscc<P: CgsccPass<Shape>, Shape>(_: &P, run: RunOnComponent) -> Self {
        Self::Cgscc {
            run,
            is_read_only: P::IS_READ_ONLY,
        }
    }
}

/// Defines a trait for the four signatures that a pass may have. `Shape` only keeps their
/// implementations apart.
macro_rules! signatures {
    ($name:ident, $edited:ty, $read:ty, $note:literal) => {
        /// A function that can be registered as a pass.
        #[diagnostic::on_unimplemented(message = "this function cannot be registered as a pass", note = $note)]
        pub trait $name<Shape> {
            /// Whether it takes a shared reference.
            const IS_READ_ONLY: bool;

            /// Calls it with the arguments that it takes.
            fn run(&self, unit: &mut $edited, context: &mut PassContext) -> Result<()>;
        }

        signatures!(@one $name, $edited, 0, false, (&mut $edited), |unit, _context| (unit));
        signatures!(@one $name, $edited, 1, false, (&mut $edited, &mut PassContext), |unit, context| (unit, context));
        signatures!(@one $name, $edited, 2, true, (&$read), |unit, _context| (unit));
        signatures!(@one $name, $edited, 3, true, (&$read, &mut PassContext), |unit, context| (unit, context));
    };
    (@one $name:ident, $edited:ty, $shape:literal, $is_read_only:literal, ($($parameter:ty),*),
     |$unit:ident, $context:ident| ($($argument:ident),*)) => {
        impl<F: Fn($($parameter),*) -> Result<()>> $name<[(); $shape]> for F {
            const IS_READ_ONLY: bool = $is_read_only;

            fn run(&self, $unit: &mut $edited, $context: &mut PassContext) -> Result<()> {
                self($($argument),*)
            }
        }
    };
}

signatures!(
    FunctionPass,
    FunctionEditor,
    Function,
    "it must take `&mut FunctionEditor` or `&Function`, then perhaps `&mut PassContext`, and return `Result<()>`"
);
signatures!(
    ModulePass,
    Module,
    Module,
    "it must take `&mut Module` or `&Module`, then perhaps `&mut PassContext`, and return `Result<()>`"
);
signatures!(
    LoopPass,
    LoopEditor,
    LoopEditor,
    "it must take `&mut LoopEditor` or `&LoopEditor`, then perhaps `&mut PassContext`, and return `Result<()>`"
);
signatures!(
    CgsccPass,
    [FunctionEditor],
    [FunctionEditor],
    "it must take `&mut [FunctionEditor]` or `&[FunctionEditor]`, then perhaps `&mut PassContext`, and return \
     `Result<()>`"
);
