//! A pipeline: the text of `-passes=`, resolved to a flat list of steps.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::registry::grammar::{self, Element, PipelineError};
use crate::registry::parameters::{ANY_LIST, Parameters};
use crate::registry::{Action, Entry};
use crate::{Level, PassInfo, Registry};

/// Passes to be run in order.
///
/// ```
/// use irpipe_ir::Module;
/// use irpipe_passes::Pipeline;
///
/// let mut module: Module = "
///     define i32 @identity(i32 %x) {
///       %slot = alloca i32
///       store i32 %x, ptr %slot
///       %value = load i32, ptr %slot
///       ret i32 %value
///     }".parse()?;
/// let pipeline: Pipeline = "mem2reg,dce".parse()?;
/// pipeline.run(&mut module).into_result()?;
/// assert!(module.to_string().contains("ret i32 %x"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    steps: Vec<Step>,
}

/// One pass at one place of a pipeline. It displays as it is written there, with its parameters.
#[derive(Clone)]
pub struct Step {
    pub(crate) entry: Arc<Entry>,
    pub(crate) parameters: Parameters,
    argument: Option<String>,
    position: usize,
    pipeline_length: usize,
}

impl Step {
    /// The pass.
    pub fn pass(&self) -> &PassInfo {
        &self.entry.info
    }

    /// What stands between `<` and `>`.
    pub fn argument(&self) -> Option<&str> {
        self.argument.as_deref()
    }

    /// Whether the pass is part of this program. Observers see any other only as a change to the whole module.
    pub fn is_linked(&self) -> bool {
        !matches!(self.entry.action, Action::External(_))
    }

    /// Its place in the pipeline, from 1.
    pub fn position(&self) -> usize {
        self.position
    }

    /// How many steps the pipeline has.
    pub fn pipeline_length(&self) -> usize {
        self.pipeline_length
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.pass().name())?;
        self.argument()
            .map_or(Ok(()), |argument| write!(formatter, "<{argument}>"))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Pipeline {
    /// Reads a pipeline of the passes in `registry`. [`str::parse`] does so for the passes that are linked in.
    pub fn parse(text: &str, registry: &Registry) -> Result<Self, PipelineError> {
        let mut pipeline = Self::default();
        pipeline.append(&grammar::parse(text)?, registry)?;
        let length = pipeline.steps.len();
        Ok(pipeline.placed_at(1, length))
    }

    /// The steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// A pipeline of the steps that `keep` accepts.
    pub fn select(&self, keep: impl FnMut(&&Step) -> bool) -> Self {
        let steps: Vec<Step> = self.steps.iter().filter(keep).cloned().collect();
        let length = steps.len();
        Self { steps }.placed_at(1, length)
    }

    /// The pipeline as the part of a longer one, of `length` steps, that starts at `position`. Reports count so.
    pub fn placed_at(mut self, position: usize, length: usize) -> Self {
        for (step, position) in self.steps.iter_mut().zip(position..) {
            step.position = position;
            step.pipeline_length = length;
        }
        self
    }

    /// Each pass knows its level, so `module(...)` and `function(...)` only group.
    fn append(&mut self, elements: &[Element], registry: &Registry) -> Result<(), PipelineError> {
        for element in elements {
            match (&element.nested, element.name.text) {
                (Some(nested), "module" | "function") => self.append(nested, registry)?,
                (None, name @ ("module" | "function")) => {
                    let error = PipelineError::new(
                        element.name.span(),
                        format!("`{name}` needs a list of passes"),
                    );
                    return Err(error.with_help(format!("write `{name}(first,second)`")));
                }
                (Some(_), name) => {
                    let error = PipelineError::new(
                        element.name.span(),
                        format!("`{name}` cannot hold other passes"),
                    );
                    return Err(error.with_help(
                        "only `module(...)` and `function(...)` can; parameters go in `<...>`",
                    ));
                }
                (None, _) => {
                    let step = resolve(element, registry)?;
                    match step
                        .argument()
                        .filter(|_| step.pass().parameters() == ANY_LIST)
                    {
                        Some(list) => self.steps.extend(grammar::items(list).map(|item| Step {
                            argument: Some(item.into()),
                            ..step.clone()
                        })),
                        None => self.steps.push(step),
                    }
                }
            }
        }
        Ok(())
    }
}

fn resolve(element: &Element, registry: &Registry) -> Result<Step, PipelineError> {
    let name = element.name.text;
    let on_analysis = element
        .parameters
        .and_then(|word| registry.entries.get(&format!("{name}<{}>", word.text)));
    let (entry, given) = match (on_analysis, registry.entries.get(name)) {
        (Some(entry), _) => (entry, None),
        (None, Some(entry))
            if element.parameters.is_none() || analyses(name, registry).next().is_none() =>
        {
            (entry, element.parameters)
        }
        _ => return Err(unknown(element, registry)),
    };
    let parameters = Parameters::parse(name, entry.info.parameters(), given)?;
    let argument = given.map(|word| word.text.to_owned());
    Ok(Step {
        entry: entry.clone(),
        parameters,
        argument,
        position: 0,
        pipeline_length: 0,
    })
}

/// The analyses that `verb<...>` takes.
fn analyses<'r>(verb: &'r str, registry: &'r Registry) -> impl Iterator<Item = &'r str> {
    registry.passes().filter_map(move |pass| {
        pass.name()
            .strip_prefix(verb)?
            .strip_prefix('<')?
            .strip_suffix('>')
    })
}

fn unknown(element: &Element, registry: &Registry) -> PipelineError {
    let name = element.name.text;
    let known: Vec<&str> = analyses(name, registry).collect();
    if !known.is_empty() {
        let word = element.parameters.unwrap_or(element.name);
        let message = match element.parameters {
            Some(word) => format!("`{name}` knows no analysis `{}`", word.text),
            None => format!("`{name}` needs an analysis, as in `{name}<{}>`", known[0]),
        };
        let help = suggest(word.text, known.iter().copied())
            .unwrap_or(format!("it takes {}", known.join(", ")));
        return PipelineError::new(word.span(), message).with_help(help);
    }
    let help = match registry.entries.get(&format!("require<{name}>")) {
        Some(_) => Some(format!("that is an analysis: write `require<{name}>`")),
        None => suggest(
            name,
            registry
                .passes()
                .map(|pass| pass.name().split('<').next().unwrap_or_default()),
        ),
    };
    PipelineError::new(element.name.span(), format!("unknown pass `{name}`"))
        .with_help(help.unwrap_or_else(|| "`irpipe -print-passes` lists the passes".to_owned()))
}

fn suggest<'a>(given: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let (distance, name) = names
        .map(|name| (strsim::osa_distance(given, name), name))
        .min()?;
    (distance <= name.len().div_ceil(3)).then(|| format!("did you mean `{name}`?"))
}

impl FromStr for Pipeline {
    type Err = PipelineError;

    fn from_str(text: &str) -> Result<Self, PipelineError> {
        let registry = Registry::linked()
            .map_err(|error| PipelineError::new(0..text.len(), error.message()))?;
        Self::parse(text, &registry)
    }
}

/// As `opt -print-pipeline-passes` shows it: function passes that run back to back are in one `function(...)`.
impl fmt::Display for Pipeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let on_functions = |step: &Step| step.pass().level() != Level::Module;
        let group = |steps: &[Step]| {
            let names = steps
                .iter()
                .map(Step::to_string)
                .collect::<Vec<_>>()
                .join(",");
            if on_functions(&steps[0]) {
                format!("function({names})")
            } else {
                names
            }
        };
        let groups = self
            .steps
            .chunk_by(|first, second| on_functions(first) == on_functions(second));
        formatter.write_str(&groups.map(group).collect::<Vec<_>>().join(","))
    }
}
