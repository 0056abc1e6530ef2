//! Analyses, and the cache that cannot serve a stale one.
//!
//! No pass says what it preserves. The editor counts changes, and each request compares those counters with the ones
//! that the cached result was made under.

pub(crate) mod components;
mod control_flow;
pub(crate) mod effects;
pub(crate) mod pointers;
pub(crate) mod poison;

use std::any::{Any, TypeId};
use std::sync::Arc;

use irpipe_ir::{Block, Code, Diagnostic, Function, FunctionEditor, Global, Map, Result};

use crate::PassContext;

/// Registers an analysis: a type, and the function that computes it for one function of the IR.
///
/// Passes get it from [`PassContext::analysis`], and a pipeline can name it in `require<name>` and `invalidate<name>`.
/// Options may follow, which are the methods of [`Definition`].
///
/// ```
/// use irpipe_ir::{Function, Module};
/// use irpipe_passes::{PassContext, Pipeline, analysis};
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
    /// An analysis that is computed again after any change to the function. It must not read other functions' bodies.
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
        ["require", "invalidate", "print", "verify"][self as usize]
    }
}

/// A [`Definition`] of any type.
pub trait ErasedAnalysis: Sync {
    fn supports(&self, verb: Verb) -> bool;

    fn apply(&self, verb: Verb, f: &mut FunctionEditor, context: &mut PassContext) -> Result<()>;
}

impl<A: Analysis> ErasedAnalysis for Definition<A> {
    fn supports(&self, verb: Verb) -> bool {
        [true, true, self.print.is_some(), self.verify.is_some()][verb as usize]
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

/// All that an analysis may depend on. The entry block stands for the body, which can be replaced whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Version {
    entry: Option<Block>,
    body: u64,
    module: u64,
}

impl Version {
    pub(crate) fn of(f: &Function) -> Self {
        Self {
            entry: f.blocks().next(),
            body: f.revision(),
            module: f.module().revision(),
        }
    }

    fn seen_by<A: Analysis>(f: &Function) -> Self {
        let all = Self::of(f);
        if A::DEFINITION.depends_only_on_cfg {
            Self {
                body: f.cfg_revision(),
                module: 0,
                ..all
            }
        } else {
            all
        }
    }
}

type Shared = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub(crate) struct Cache(Map<(Global, TypeId), (Version, Shared)>);

impl Cache {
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
