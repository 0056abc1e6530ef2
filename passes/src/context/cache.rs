//! Analyses, and the cache that cannot serve a stale one.
//!
//! No pass says what it preserves. The editor counts changes, and each request compares those
//! counters with the ones that the cached result was made under.

use std::any::{Any, TypeId};
use std::sync::{Arc, Mutex, PoisonError};

use irpipe_ir::{
    Block, Code, Diagnostic, Function, FunctionEditor, Global, Map, Module, Result, Value,
};

use crate::PassContext;

/// Registers an analysis: a type, and the function that computes it for one function of the IR.
///
/// Passes get it from [`PassContext::analysis`], and a pipeline can name it in `require<name>` and
/// `invalidate<name>`. Options may follow, which are the methods of [`Definition`].
///
/// ```
/// use irpipe::{Function, Module, PassContext, Pipeline, analysis};
///
/// struct Size(usize);
///
/// analysis!("size", "The number of instructions", Size, |f, _| Size(f.instructions().count()), print = print);
///
/// fn print(size: &Size, f: &Function, context: &mut PassContext) {
///     writeln!(context, "{}: {}", f.name(), size.0);
/// }
///
/// let mut module: Module = "define void @f() {\n  ret void\n}".parse()?;
/// assert_eq!("print<size>".parse::<Pipeline>()?.run(&mut module).to_string(), "f: 1\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! analysis {
    ($name:expr, $description:expr, $result:ty, $compute:expr $(, $option:ident = $value:expr)* $(,)?) => {
        impl $crate::Analysis for $result {
            const DEFINITION: $crate::Definition<Self> = $crate::Definition::<Self>::new($compute)$(.$option($value))*;
        }

        $crate::__private::inventory::submit! {
            $crate::__private::Registration::new(
                $name,
                $description,
                ::core::module_path!(),
                $crate::__private::Code::Analysis(&<$result as $crate::Analysis>::DEFINITION),
            )
        }
    };
}

/// Registers an analysis of the whole module: a type, and the function that computes it.
///
/// Passes get it from [`PassContext::module_analysis`], and a pipeline can name it in
/// `require<name>`.
///
/// ```
/// use irpipe::{Module, PassContext, module_analysis};
///
/// struct Census(usize);
///
/// module_analysis!("census", "The number of definitions", Census, |module, _| Census(module.functions().count()));
///
/// let module: Module = "define void @f() {\n  ret void\n}".parse()?;
/// assert_eq!(PassContext::default().module_analysis::<Census>(&module).0, 1);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[macro_export]
macro_rules! module_analysis {
    ($name:expr, $description:expr, $result:ty, $compute:expr $(,)?) => {
        impl $crate::ModuleAnalysis for $result {
            fn compute(
                module: &$crate::__private::Module,
                context: &mut $crate::PassContext,
            ) -> Self {
                let compute: fn(&$crate::__private::Module, &mut $crate::PassContext) -> Self =
                    $compute;
                compute(module, context)
            }
        }

        $crate::__private::inventory::submit! {
            $crate::__private::Registration::new(
                $name,
                $description,
                ::core::module_path!(),
                $crate::__private::Code::ModuleAnalysis(|module, context| {
                    context.module_analysis::<$result>(module);
                    ::core::result::Result::Ok(())
                }),
            )
        }
    };
}

/// The result of an analysis of a module. [`module_analysis!`](crate::module_analysis!) implements
/// this.
pub trait ModuleAnalysis: Any + Send + Sync + Sized {
    /// Computes it.
    fn compute(module: &Module, context: &mut PassContext) -> Self;
}

/// The result of an analysis of one function. [`analysis!`](crate::analysis!) implements this.
pub trait Analysis: Any + Send + Sync + Sized {
    /// How it is computed.
    const DEFINITION: Definition<Self>;
}

/// How an analysis is computed, kept and shown.
pub struct Definition<A> {
    pub(crate) compute: fn(&Function, &mut PassContext) -> A,
    depends_only_on_cfg: bool,
    print: Option<fn(&A, &Function, &mut PassContext)>,
    verify: Option<fn(&A, &A) -> bool>,
}

impl<A> Definition<A> {
    /// An analysis that is computed again after any change to the function. It must not read other
    /// functions' bodies.
    pub const fn new(compute: fn(&Function, &mut PassContext) -> A) -> Self {
        Self {
            compute,
            depends_only_on_cfg: false,
            print: None,
            verify: None,
        }
    }

    /// Whether it reads only blocks and edges, and so outlasts changes to other instructions.
    pub const fn depends_only_on_cfg(self, depends_only_on_cfg: bool) -> Self {
        Self {
            depends_only_on_cfg,
            ..self
        }
    }

    /// What `print<name>` does.
    pub const fn print(self, print: fn(&A, &Function, &mut PassContext)) -> Self {
        Self {
            print: Some(print),
            ..self
        }
    }

    /// How `verify<name>` tells that the cached result equals a fresh one.
    pub const fn verify(self, is_equal: fn(&A, &A) -> bool) -> Self {
        Self {
            verify: Some(is_equal),
            ..self
        }
    }
}

/// What a pipeline can do with an analysis.
#[derive(Clone, Copy)]
pub enum Verb {
    Require,
    Invalidate,
    Print,
    Verify,
}

impl Verb {
    pub(crate) const ALL: [Self; 4] = [Self::Require, Self::Invalidate, Self::Print, Self::Verify];

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Require => "require",
            Self::Invalidate => "invalidate",
            Self::Print => "print",
            Self::Verify => "verify",
        }
    }
}

/// A [`Definition`] of any type.
pub trait ErasedAnalysis: Sync {
    fn supports(&self, verb: Verb) -> bool;

    fn apply(&self, verb: Verb, f: &mut FunctionEditor, context: &mut PassContext) -> Result<()>;
}

impl<A: Analysis> ErasedAnalysis for Definition<A> {
    fn supports(&self, verb: Verb) -> bool {
        match verb {
            Verb::Require | Verb::Invalidate => true,
            Verb::Print => self.print.is_some(),
            Verb::Verify => self.verify.is_some(),
        }
    }

    fn apply(&self, verb: Verb, f: &mut FunctionEditor, context: &mut PassContext) -> Result<()> {
        match (verb, self.print, self.verify) {
            (Verb::Invalidate, ..) => {
                _ = context
                    .cache
                    .0
                    .swap_remove(&(f.as_global(), TypeId::of::<A>()))
            }
            (Verb::Print, Some(print), _) => print(&context.analysis(f), f, context),
            (Verb::Verify, _, Some(is_equal)) => {
                let cached = context.analysis(f);
                // The function keeps its dominator tree too, and would hand out the same one.
                f.release_indexes();
                if !is_equal(&cached, &(self.compute)(f, &mut PassContext::default())) {
                    return Err(Diagnostic::error(Code::InvalidPass, "the cached analysis differs from a fresh one")
                        .help("an analysis with `depends_only_on_cfg = true` may read only blocks and edges"));
                }
            }
            _ => _ = context.analysis::<A>(f),
        }
        Ok(())
    }
}

/// All that an analysis may depend on. The entry block stands for the body, which can be replaced
/// whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Version {
    entry: Option<Block>,
    body: u64,
    module: u64,
}

impl Version {
    /// The version of the body alone.
    pub(crate) fn of_body(f: &Function) -> Self {
        Self {
            entry: f.blocks().next(),
            body: f.revision(),
            module: 0,
        }
    }

    /// The version of as much as an analysis reads.
    fn seen_by<A: Analysis>(f: &Function) -> Self {
        if A::DEFINITION.depends_only_on_cfg {
            Self {
                body: f.cfg_revision(),
                ..Self::of_body(f)
            }
        } else {
            Self {
                module: f.module().revision(),
                ..Self::of_body(f)
            }
        }
    }
}

type AnyResult = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub(crate) struct FunctionCache(Map<(Global, TypeId), (Version, AnyResult)>);

impl FunctionCache {
    pub(crate) fn get<A: Analysis>(&self, f: &Function) -> Option<Arc<A>> {
        let (version, result) = self.0.get(&(f.as_global(), TypeId::of::<A>()))?;
        (*version == Version::seen_by::<A>(f)).then(|| result.clone().downcast().ok())?
    }

    pub(crate) fn put<A: Analysis>(&mut self, f: &Function, result: Arc<A>) {
        self.0.insert(
            (f.as_global(), TypeId::of::<A>()),
            (Version::seen_by::<A>(f), result),
        );
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}

/// The state of a module that an analysis was made in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ModuleVersion {
    /// A pass may ask about a module of its own, whose counter says nothing about this one. A
    /// constant tells two modules apart unless one is a clone of the other, and the address does
    /// the rest.
    identity: (Value, usize),
    change_count: u64,
    /// Whether bodies were out of sight. Such results are kept apart, so that what a function pass
    /// gets does not depend on which module passes ran before it.
    is_frozen: bool,
}

/// The analyses of the module, which all threads share.
#[derive(Default)]
pub(crate) struct ModuleCache(Mutex<Map<TypeId, (ModuleVersion, AnyResult)>>);

impl ModuleCache {
    pub(crate) fn version(module: &Module, frozen_at: Option<u64>) -> ModuleVersion {
        ModuleVersion {
            identity: (module.bool(false), std::ptr::from_ref(module).addr()),
            change_count: frozen_at.unwrap_or_else(|| module.change_count()),
            is_frozen: frozen_at.is_some(),
        }
    }

    pub(crate) fn get<A: ModuleAnalysis>(&self, wanted: ModuleVersion) -> Option<Arc<A>> {
        let results = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, result) = results
            .get(&TypeId::of::<A>())
            .filter(|(version, _)| *version == wanted)?;
        result.clone().downcast().ok()
    }

    pub(crate) fn put<A: ModuleAnalysis>(&self, version: ModuleVersion, result: Arc<A>) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(TypeId::of::<A>(), (version, result));
    }

    pub(crate) fn clear(&self) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
    }
}
