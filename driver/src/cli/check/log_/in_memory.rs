//! Explains a complaint of LLVM's about a module whose dump is valid.
//!
//! Text refers to a value by its name, so reading a dump binds every name to the value of the function that it stands
//! in. A pointer to another function's value does not survive that, and shows only in the names that two functions share.

use std::cell::OnceCell;
use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Function, Inst, Map, Module, Set, Site, Source, Value};

use super::log::{Complaint, Topic};

/// How many names a message lists, and how many labels of one kind it has.
const MOST_LISTED: usize = 8;
/// Tracing a complaint takes a search of the module, so only this many get one.
const MOST_TRACED: usize = 50;
/// How many instructions that read like the quoted one are looked at.
const MOST_CANDIDATES: usize = 64;

/// A position in [`Dump::functions`].
type FunctionIndex = usize;

/// The functions of a dump, with their instructions by how they are written.
pub(super) struct Dump<'m> {
    module: &'m Module,
    /// The whole text, with LLVM's messages.
    log: &'m Arc<Source>,
    functions: Vec<Function<'m>>,
    lines: OnceCell<Map<String, Vec<(FunctionIndex, Inst)>>>,
}

/// An instruction without what a dump and a message may spell differently: alignment, attributes and metadata.
fn gist(line: &str) -> &str {
    let cut = [", align ", ", !", ") "]
        .iter()
        .filter_map(|tail| line.find(tail))
        .min();
    line[..cut.unwrap_or(line.len())].trim_end_matches(')')
}

/// A line with `ptr` for each typed pointer. Parsing it would need its whole function, and old releases differ in no more.
fn with_opaque_pointers(line: &str) -> String {
    let words = line.split(' ').map(|word| match word.strip_suffix(',') {
        Some(ty) if ty.ends_with('*') => "ptr,",
        None if word.ends_with('*') => "ptr",
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Whether a value is of the kind that LLVM complains of.
fn is_of_topic(value: Value, topic: Topic) -> bool {
    match topic {
        Topic::Argument => value.as_argument().is_some(),
        Topic::Block => value.as_block().is_some(),
        _ => value.as_inst().is_some(),
    }
}

/// The value of `other` that prints as `value` does in `f`, and has its type.
fn namesake(f: &Function, value: Value, other: &Function, topic: Topic) -> Option<Value> {
    let found = if f.name_of(value).is_empty() {
        let number = f.display(value);
        let blocks = other.blocks().map(Value::from);
        let mut locals = other
            .arguments()
            .chain(blocks)
            .chain(other.instructions().map(Value::from));
        locals.find(|&local| is_of_topic(local, topic) && other.display(local) == number)?
    } else {
        other.find(f.name_of(value))?
    };
    (is_of_topic(found, topic) && other.type_of(found) == f.type_of(value)).then_some(found)
}

/// The distinct names, as "@a", "@a or @b", "@a, @b or 7 more".
fn either(names: impl Iterator<Item = String>) -> String {
    let mut names = Vec::from_iter(Set::from_iter(names));
    if names.len() > MOST_LISTED {
        let more = names.drain(MOST_LISTED..).len();
        names.push(format!("{more} more"));
    }
    match &names[..] {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        _ => names.concat(),
    }
}

/// A use in one function that may have been given another function's value of the same name.
struct Suspect {
    function: FunctionIndex,
    user: Inst,
    position: usize,
    name: String,
    /// The other functions that have such a value, and that value.
    homes: Vec<(FunctionIndex, Value)>,
}

impl<'m> Dump<'m> {
    pub(super) fn new(module: &'m Module, log: &'m Arc<Source>) -> Self {
        Self {
            module,
            log,
            functions: module.functions().collect(),
            lines: OnceCell::new(),
        }
    }

    /// The instructions that a line of LLVM's message could be quoting.
    fn written_as(&self, line: &str) -> &[(FunctionIndex, Inst)] {
        let lines = self.lines.get_or_init(|| {
            let mut lines = Map::<String, Vec<_>>::default();
            for (index, f) in self.functions.iter().enumerate() {
                for inst in f.instructions() {
                    let text = gist(&f.display_inst(inst)).to_owned();
                    lines.entry(text).or_default().push((index, inst));
                }
            }
            lines
        });
        lines
            .get(gist(&with_opaque_pointers(line)))
            .map_or(&[], Vec::as_slice)
    }

    fn name(&self, function: FunctionIndex) -> String {
        self.module.display(self.functions[function].as_global())
    }

    /// The operands of the quoted instruction that another function has a namesake of.
    fn suspects(&self, complaint: &Complaint) -> Vec<Suspect> {
        let topic = complaint.topic;
        let (definition, user_lines) = match &complaint.quoted[..] {
            [definition, rest @ ..] if topic == Topic::Dominance => {
                (Some(definition.as_str()), rest)
            }
            all => (None, all),
        };
        let mut suspects = Vec::new();
        for &(function, user) in self.quoted_users(user_lines).iter().take(MOST_CANDIDATES) {
            let f = &self.functions[function];
            let operands = f
                .operands(user)
                .enumerate()
                .filter(|&(_, operand)| is_of_topic(operand, topic));
            for (position, operand) in operands.take(MOST_LISTED) {
                let name = f.display(operand);
                let mut homes = match definition {
                    Some(line) => self.quoted_definitions(line, &name),
                    None => self.namesakes(f, operand, topic),
                };
                homes.retain(|&(home, _)| home != function);
                if !homes.is_empty() {
                    suspects.push(Suspect {
                        function,
                        user,
                        position,
                        name,
                        homes,
                    });
                }
            }
        }
        suspects
    }

    /// The instructions that read like the first of these lines or, as an `invoke` takes two, like all of them.
    fn quoted_users(&self, lines: &[String]) -> &[(FunctionIndex, Inst)] {
        match lines.first().map(|first| self.written_as(first)) {
            None => &[],
            Some([]) => self.written_as(&lines.join(" ")),
            Some(found) => found,
        }
    }

    fn quoted_definitions(&self, line: &str, name: &str) -> Vec<(FunctionIndex, Value)> {
        if !line.starts_with(&format!("{name} = ")) {
            return Vec::new();
        }
        self.written_as(line)
            .iter()
            .map(|&(function, inst)| (function, inst.into()))
            .collect()
    }

    fn namesakes(&self, f: &Function, value: Value, topic: Topic) -> Vec<(FunctionIndex, Value)> {
        let functions = self.functions.iter().enumerate();
        functions
            .filter_map(|(index, other)| Some((index, namesake(f, value, other, topic)?)))
            .collect()
    }

    /// One error for each different explanation.
    pub(super) fn explain(&self, complaints: &[Complaint]) -> Vec<Diagnostic> {
        let mut distinct = Map::default();
        for (rank, complaint) in complaints.iter().enumerate() {
            let error = self.explain_one(complaint, rank < MOST_TRACED);
            distinct.entry(error.message().to_owned()).or_insert(error);
        }
        distinct.into_values().collect()
    }

    fn explain_one(&self, complaint: &Complaint, is_traced: bool) -> Diagnostic {
        let suspects = match complaint.topic {
            _ if !is_traced => Vec::new(),
            Topic::Dominance | Topic::Instruction | Topic::Argument | Topic::Block => {
                self.suspects(complaint)
            }
            _ => Vec::new(),
        };
        let error = if suspects.is_empty() {
            self.in_general(complaint)
        } else {
            self.across_functions(complaint.topic, &suspects)
        };
        self.module
            .locate(error.note(format!("LLVM said: \"{}\"", complaint.wording)))
    }

    fn across_functions(&self, topic: Topic, suspects: &[Suspect]) -> Diagnostic {
        let users = either(suspects.iter().map(|suspect| self.name(suspect.function)));
        let names = either(suspects.iter().map(|suspect| suspect.name.clone()));
        let all_homes = suspects.iter().flat_map(|suspect| &suspect.homes);
        let homes = either(all_homes.map(|&(home, _)| self.name(home)));
        let is_certain = matches!(suspects, [only] if only.homes.len() == 1);
        let has_one_user = suspects
            .iter()
            .all(|suspect| suspect.function == suspects[0].function);
        let message = if has_one_user {
            format!("{users} uses the {names} of {homes}, not its own")
        } else {
            format!("one of {users} uses the {names} of another function, not its own")
        };
        let mut error = Diagnostic::error(Code::BrokenInMemory, message);
        for suspect in suspects.iter().take(MOST_LISTED) {
            let site = Site::Operand(suspect.user, suspect.position);
            let text = format!(
                "{} is used here in {}",
                suspect.name,
                self.name(suspect.function)
            );
            error = self.functions[suspect.function].locate(error.label(site, text));
        }
        for &(function, value) in suspects[0].homes.iter().take(MOST_LISTED) {
            let f = &self.functions[function];
            let site = value
                .as_inst()
                .map(Site::Inst)
                .or(value.as_block().map(Site::Block))
                .unwrap_or(Site::Global(f.as_global()));
            error = f.locate(error.label(
                site,
                format!("the {} of {}", suspects[0].name, self.name(function)),
            ));
        }
        error = error.note(format!(
            "the dump is valid as text, so the fault was in memory: the operand pointed to the {names} of {homes}, which prints alike"
        ));
        if !is_certain {
            error =
                error.note("the text cannot tell which of these it was; it could if no two functions shared a name");
        }
        error.help(match topic {
            Topic::Block => "the front end kept a block, such as a loop's exit, from another function; start each function with no saved blocks",
            _ => "give each function its own table of variables in the front end, and pass a captured value as an argument or through an environment",
        })
    }

    fn in_general(&self, complaint: &Complaint) -> Diagnostic {
        let (message, help) = match complaint.topic {
            Topic::OtherModule => (
                "an instruction used a function or global of another module, which prints like this module's own",
                "look the name up in the current module, and declare it there if it is missing; do not keep globals from one module to the next",
            ),
            Topic::Detached => (
                "an instruction used one that was in no block",
                "insert every instruction that is made, and replace its uses before removing one",
            ),
            Topic::Unknown => (
                "LLVM refused the module in memory, but the dump is valid",
                "dump the module at the moment when it is verified, and check that all its types and values come from one LLVM context",
            ),
            _ => (
                "an instruction used a value or block of another function, and the dump does not show which",
                "check that the dump is of the whole module, taken when it was verified, and that each function has its own table of variables",
            ),
        };
        let mut error = Diagnostic::error(Code::BrokenInMemory, message);
        for &(function, inst) in complaint
            .quoted
            .iter()
            .flat_map(|line| self.written_as(line))
            .take(MOST_LISTED)
        {
            error = self.functions[function].locate(error.label(
                Site::Inst(inst),
                format!("LLVM quotes this line of {}", self.name(function)),
            ));
        }
        error
            .label(Site::Source(complaint.range.clone()), "LLVM's message")
            .locate_in(self.log)
            .help(help)
    }
}
