//! Explains a complaint of LLVM's about a module whose dump is valid.
//!
//! Text refers to a value by its name, so reading a dump binds every name to the value of the
//! function that it stands in. A pointer to another function's value does not survive that, and
//! shows only in the names that two functions share.

use std::cell::OnceCell;

use irpipe_ir::{Code, Diagnostic, Function, Inst, Map, Module, Op, Set, Site, Value};

use super::causes::Hidden;
use super::explain::{HOW_TO_DUMP, from_message, gist};
use super::line;
use super::split::{Complaint, Log, Quote};

/// How many names a message lists, and how many labels of one kind it has.
const MOST_LISTED: usize = 8;
/// How many instructions that read like the quoted one are looked at.
const MOST_CANDIDATES: usize = 64;

/// A position in [`ValidDump::functions`].
type FunctionIndex = usize;

/// The functions of a dump, with their instructions by how they are written.
pub(super) struct ValidDump<'m> {
    log: &'m Log,
    functions: Vec<Function<'m>>,
    lines: OnceCell<Map<String, Vec<(FunctionIndex, Inst)>>>,
}

/// Whether a value is of the kind that LLVM complains of.
fn is_of_kind(value: Value, hidden: Hidden) -> bool {
    match hidden {
        Hidden::ForeignArgument => value.as_argument().is_some(),
        Hidden::ForeignBlock => value.as_block().is_some(),
        _ => value.as_inst().is_some(),
    }
}

/// The value of `other` that prints as `value` does in `f`, and has its type.
fn namesake(f: &Function, value: Value, other: &Function, hidden: Hidden) -> Option<Value> {
    let found = if f.name_of(value).is_empty() {
        let number = f.display(value);
        let blocks = other.blocks().map(Value::from);
        let mut locals = other
            .arguments()
            .chain(blocks)
            .chain(other.instructions().map(Value::from));
        locals.find(|&local| is_of_kind(local, hidden) && other.display(local) == number)?
    } else {
        other.find(f.name_of(value))?
    };
    (is_of_kind(found, hidden) && other.type_of(found) == f.type_of(value)).then_some(found)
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

impl<'m> ValidDump<'m> {
    pub(super) fn new(module: &'m Module, log: &'m Log) -> Self {
        Self {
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
                    let text = gist(&f.display_inst(inst));
                    lines.entry(text).or_default().push((index, inst));
                }
            }
            lines
        });
        lines.get(&gist(line)).map_or(&[], Vec::as_slice)
    }

    fn name(&self, function: FunctionIndex) -> String {
        let f = &self.functions[function];
        f.display(f.as_global())
    }

    /// The operands of the quoted instruction that another function has a namesake of.
    fn suspects(&self, complaint: &Complaint, hidden: Hidden) -> Vec<Suspect> {
        let (definition, users) = match &complaint.quoted[..] {
            [definition, user, ..] if hidden == Hidden::Dominance => {
                (Some(definition.text.as_str()), self.written_as(&user.text))
            }
            [user, ..] => (None, self.written_as(&user.text)),
            [] => return Vec::new(),
        };
        let mut suspects = Vec::new();
        for &(function, user) in users.iter().take(MOST_CANDIDATES) {
            let f = &self.functions[function];
            let operands = f
                .operands(user)
                .enumerate()
                .filter(|&(_, operand)| is_of_kind(operand, hidden));
            for (position, operand) in operands.take(MOST_LISTED) {
                let name = f.display(operand);
                let mut homes = match definition {
                    Some(line) => self.quoted_definitions(line, &name),
                    None => self.namesakes(f, operand, hidden),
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

    fn quoted_definitions(&self, line: &str, name: &str) -> Vec<(FunctionIndex, Value)> {
        if line::result_of(line) != Some(name) {
            return Vec::new();
        }
        self.written_as(line)
            .iter()
            .map(|&(function, inst)| (function, inst.into()))
            .collect()
    }

    fn namesakes(&self, f: &Function, value: Value, hidden: Hidden) -> Vec<(FunctionIndex, Value)> {
        let functions = self.functions.iter().enumerate();
        functions
            .filter_map(|(index, other)| Some((index, namesake(f, value, other, hidden)?)))
            .collect()
    }

    /// `limits` says what could not be checked of the dump.
    pub(super) fn explain(&self, complaint: &Complaint, limits: Option<&str>) -> Diagnostic {
        let hidden = complaint
            .cause
            .map_or(Hidden::Nothing, |cause| cause.hidden);
        let specific = match hidden {
            Hidden::Dominance
            | Hidden::ForeignInstruction
            | Hidden::ForeignArgument
            | Hidden::ForeignBlock => {
                let suspects = self.suspects(complaint, hidden);
                (!suspects.is_empty()).then(|| self.across_functions(hidden, &suspects))
            }
            Hidden::CallType => complaint
                .quoted
                .last()
                .and_then(|call| self.call_type(complaint, call)),
            _ => None,
        };
        let error = match specific {
            Some(error) => error.note(format!("LLVM said: \"{}\"", complaint.wording)),
            None => self.in_general(complaint, hidden),
        };
        limits.into_iter().fold(error, Diagnostic::note)
    }

    /// A call is printed with its result type alone, and reading it makes up the parameters from
    /// its arguments.
    fn call_type(&self, complaint: &Complaint, quote: &Quote) -> Option<Diagnostic> {
        let places = self.written_as(&quote.text);
        let &(function, call) = places.first()?;
        let f = &self.functions[function];
        let (Op::Call {
            callee,
            function_type,
            ..
        }
        | Op::Invoke {
            callee,
            function_type,
            ..
        }) = f.op(call)
        else {
            return None;
        };
        // Where the argument's type and the parameter's print alike, it is not the call that is
        // wrong.
        if let [argument, wanted, _] = &complaint.quoted[..]
            && Self::type_of_quoted(f, call, argument).is_some_and(|given| given == wanted.text)
        {
            return Some(self.in_general(complaint, Hidden::Context));
        }
        let callers = either(places.iter().map(|&(function, _)| self.name(function)));
        let name = f.display(callee);
        let info = callee.as_global().map(|callee| f.global(callee));
        let declared = info
            .map(|info| info.value_type())
            .filter(|&ty| f.signature(ty).is_some());
        let (message, help) = match declared {
            Some(declared) if declared != function_type => (
                format!("{callers} calls {name} as `{}`, but it is `{}`", f.display_type(function_type), f.display_type(declared)),
                "pass one argument of the right type for each parameter, or correct the declaration".to_owned(),
            ),
            _ => (
                format!("the call of {name} in {callers} was built with a function type that its arguments do not fit"),
                format!("give the builder the function type of {name}, and not one that was made or kept elsewhere"),
            ),
        };
        let error = Diagnostic::error(Code::BrokenInMemory, message)
            .label(Site::Inst(call), "LLVM quotes this call")
            .note("the dump is valid as text, because a call does not print the parameters of its function type");
        Some(f.locate(error.help(help)))
    }

    /// The type of the argument of a call that LLVM quotes, as an instruction or as `type value`.
    fn type_of_quoted(f: &Function, call: Inst, argument: &Quote) -> Option<String> {
        let text = argument.text.as_str();
        let is_quoted = |&value: &Value| {
            let name = f.display(value);
            line::result_of(text) == Some(&name)
                || text == format!("{} {name}", f.display_type(f.type_of(value)))
        };
        let value = f.call_arguments(call).find(is_quoted)?;
        Some(f.display_type(f.type_of(value)))
    }

    fn across_functions(&self, hidden: Hidden, suspects: &[Suspect]) -> Diagnostic {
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
        error.help(match hidden {
            Hidden::ForeignBlock => "the front end kept a block, such as a loop's exit, from another function; start each function with no saved blocks",
            _ => "give each function its own table of variables in the front end, and pass a captured value as an argument or through an environment",
        })
    }

    fn in_general(&self, complaint: &Complaint, hidden: Hidden) -> Diagnostic {
        let (message, help) = match hidden {
            Hidden::OtherModule => (
                "an instruction used a function or global of another module, which prints like this module's own",
                "look the name up in the current module, and declare it there if it is missing; do not keep globals from one module to the next",
            ),
            Hidden::Detached => (
                "an instruction that is in no block, and so not in the dump, uses a value or is used",
                "insert every instruction that is made, and erase those that are not needed",
            ),
            Hidden::Context => (
                "LLVM found two types different that the dump shows as one, so they may come from two contexts",
                "make every type and constant in the module's own `LLVMContext`; if they are, dump the module at the moment when it is verified",
            ),
            Hidden::ForeignInstruction | Hidden::ForeignArgument | Hidden::ForeignBlock => (
                "an instruction used a value or block of another function, and the dump does not show which",
                "check that the dump is of the whole module, and that each function has its own table of variables",
            ),
            Hidden::Dominance | Hidden::CallType | Hidden::Nothing => {
                let note = match hidden {
                    Hidden::Dominance => {
                        "the dump does not have this fault, so the value was that of a function which the log lacks, or the dump was taken at another moment"
                    }
                    _ if complaint.cause.is_none_or(|cause| cause.codes.is_empty()) => {
                        "irpipe finds no fault in the dump"
                    }
                    _ => {
                        "irpipe finds no such fault in the dump, which may be of another moment than LLVM's check"
                    }
                };
                return from_message(self.log, complaint)
                    .note(note)
                    .help(HOW_TO_DUMP);
            }
        };
        let mut error = Diagnostic::error(Code::BrokenInMemory, message);
        let places = complaint
            .quoted
            .iter()
            .flat_map(|quote| self.written_as(&quote.text));
        for &(function, inst) in places.take(MOST_LISTED) {
            let text = format!("LLVM quotes this line of {}", self.name(function));
            error = self.functions[function].locate(error.label(Site::Inst(inst), text));
        }
        error
            .label(
                Site::Source(self.log.range_of(complaint.line)),
                "LLVM's message",
            )
            .locate_in(&self.log.source)
            .note("the dump is valid as text, so the fault was in memory")
            .help(help)
    }
}
