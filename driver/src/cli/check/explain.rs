//! Explains a complaint of LLVM's about a module whose dump is valid.
//!
//! Text refers to a value by its name, so reading a dump binds every name to the value of the function that it stands
//! in. A pointer to another function's value does not survive that, and shows only in the names that two functions share.

use std::cell::OnceCell;
use std::sync::Arc;

use irpipe_ir::{Code, Diagnostic, Function, Inst, Map, Module, Site, Source, Value};

use super::log::{Complaint, Topic};

const MOST_LISTED: usize = 8;
const MOST_TRACED: usize = 50;

/// The functions of a dump, with their instructions by how they are written.
pub(super) struct Dump<'m> {
    module: &'m Module,
    /// The whole text, with LLVM's messages.
    log: &'m Arc<Source>,
    functions: Vec<Function<'m>>,
    lines: OnceCell<Map<String, Vec<(usize, Inst)>>>,
}

/// An instruction without what a dump and a message may spell differently: alignment, attributes and metadata.
fn gist(line: &str) -> &str {
    let cut = [", align ", ", !", ") "]
        .iter()
        .filter_map(|tail| line.find(tail))
        .min();
    line[..cut.unwrap_or(line.len())].trim_end_matches(')')
}

/// "@a", "@a or @b", "@a, @b or 7 more".
fn either(mut names: Vec<String>) -> String {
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
    function: usize,
    user: Inst,
    position: usize,
    name: String,
    /// The other functions that have such a value, and that value.
    homes: Vec<(usize, Value)>,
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

    fn written_as(&self, line: &str) -> &[(usize, Inst)] {
        let lines = self.lines.get_or_init(|| {
            let mut lines = Map::<String, Vec<_>>::default();
            for (index, f) in self.functions.iter().enumerate() {
                f.instructions().for_each(|inst| {
                    lines
                        .entry(gist(&f.display_inst(inst)).into())
                        .or_default()
                        .push((index, inst))
                });
            }
            lines
        });
        // Reading the line as IR would need its whole function, but old releases differ only in their pointer types.
        let modern = line
            .split(' ')
            .map(|word| match word.trim_end_matches(',').ends_with('*') {
                true => {
                    if word.ends_with(',') {
                        "ptr,"
                    } else {
                        "ptr"
                    }
                }
                false => word,
            });
        lines
            .get(gist(&modern.collect::<Vec<_>>().join(" ")))
            .map_or(&[], Vec::as_slice)
    }

    fn name(&self, function: usize) -> String {
        self.module.display(self.functions[function].as_global())
    }

    fn suspects(&self, complaint: &Complaint) -> Vec<Suspect> {
        let (definition, user) = match (complaint.topic, &complaint.quoted[..]) {
            (Topic::Dominance, [definition, rest @ ..]) => (Some(definition), rest.first()),
            (_, quoted) => (None, quoted.first()),
        };
        let is_of_topic = |value: Value| match complaint.topic {
            Topic::Argument => value.as_argument().is_some(),
            Topic::Block => value.as_block().is_some(),
            _ => value.as_inst().is_some(),
        };
        // An instruction of several lines is quoted over several, and only the first is kept.
        let joined = complaint
            .quoted
            .get(usize::from(definition.is_some())..)
            .unwrap_or_default()
            .join(" ");
        let users = user.map_or(&[][..], |user| {
            Some(self.written_as(user))
                .filter(|found| !found.is_empty())
                .unwrap_or(self.written_as(&joined))
        });
        let mut suspects = Vec::new();
        for &(function, user) in users.iter().take(MOST_LISTED * MOST_LISTED) {
            let f = &self.functions[function];
            for (position, operand) in f
                .operands(user)
                .enumerate()
                .filter(|&(_, operand)| is_of_topic(operand))
                .take(MOST_LISTED)
            {
                let name = f.display(operand);
                let namesake = |(index, other): (usize, &Function<'_>)| {
                    let locals = other
                        .arguments()
                        .chain(other.blocks().map(Value::from))
                        .chain(other.instructions().map(Value::from));
                    let found = match f.name_of(operand) {
                        bare if bare.is_empty() => locals
                            .filter(|&local| is_of_topic(local))
                            .find(|&local| other.display(local) == name),
                        bare => other.find(bare),
                    };
                    found
                        .filter(|&found| {
                            is_of_topic(found) && other.type_of(found) == f.type_of(operand)
                        })
                        .map(|found| (index, found))
                };
                let mut homes: Vec<_> = match definition {
                    Some(line) if line.starts_with(&format!("{name} = ")) => self
                        .written_as(line)
                        .iter()
                        .map(|&(index, inst)| (index, inst.into()))
                        .collect(),
                    Some(_) => Vec::new(),
                    None => self
                        .functions
                        .iter()
                        .enumerate()
                        .filter_map(namesake)
                        .collect(),
                };
                homes.retain(|home| home.0 != function);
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

    /// One error for each different explanation. Only the first complaints are traced, as each takes a search.
    pub(super) fn explain(&self, complaints: &[Complaint]) -> Vec<Diagnostic> {
        let errors = complaints
            .iter()
            .enumerate()
            .map(|(rank, complaint)| self.explain_one(complaint, rank < MOST_TRACED));
        let mut distinct = Map::default();
        errors.for_each(|error| _ = distinct.entry(error.message().to_owned()).or_insert(error));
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
        let all = |names: &mut dyn Iterator<Item = String>| {
            either(irpipe_ir::Set::from_iter(names).into_iter().collect())
        };
        let users = all(&mut suspects.iter().map(|suspect| self.name(suspect.function)));
        let names = all(&mut suspects.iter().map(|suspect| suspect.name.clone()));
        let homes = all(&mut suspects
            .iter()
            .flat_map(|suspect| &suspect.homes)
            .map(|home| self.name(home.0)));
        let is_certain = matches!(suspects, [only] if only.homes.len() == 1);
        let message = match suspects
            .iter()
            .all(|suspect| suspect.function == suspects[0].function)
        {
            true => format!("{users} uses the {names} of {homes}, not its own"),
            false => format!("one of {users} uses the {names} of another function, not its own"),
        };
        let mut error = Diagnostic::error(Code::BrokenInMemory, message);
        for Suspect {
            function,
            user,
            position,
            name,
            ..
        } in suspects.iter().take(MOST_LISTED)
        {
            let text = format!("{name} is used here in {}", self.name(*function));
            error = self.functions[*function]
                .locate(error.label(Site::Operand(*user, *position), text));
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
