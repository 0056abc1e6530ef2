//! One generated function: its blocks with their phis and terminators, and its calls.

use fastrand::Rng;
use irpipe_ir::Set;

use super::graph::{Graph, Node};
use super::signature::{ARGUMENT_ALIGNMENT, ARGUMENT_SIZE, BY_VALUE, Signature};
use super::values::{ARGUMENT_PREFIX, BOOL, Place, Scope, Ty, Value, integer};
use super::weights::{self, Instruction, constant, happens};
use super::{Feature, Style, Trailer, pick};

/// A phi whose entries are chosen once all blocks are written.
struct Phi {
    name: String,
    ty: Ty,
    /// Whether it is the count of [`Scope::trips`].
    counts_trips: bool,
}

/// What is kept of a block that has been written.
#[derive(Default)]
struct Block {
    phis: Vec<Phi>,
    body: String,
    /// What is in scope at its end.
    scope: Scope,
    /// The result of its `invoke`, which exists on the normal edge only.
    invoked: Option<Value>,
}

pub(super) struct FunctionWriter<'w> {
    pub random: &'w mut Rng,
    pub style: &'w Style,
    pub trailer: &'w mut Trailer,
    callees: &'w [Signature],
    /// What the next instruction may use.
    pub scope: Scope,
    /// The names of the values that have a use.
    used: Set<String>,
    /// The slots whose lifetime is marked.
    pub marked_slots: Vec<String>,
    /// The text of the block that is being written.
    body: String,
    names: usize,
    /// The number of its `!DISubprogram`.
    subprogram: Option<usize>,
}

impl<'w> FunctionWriter<'w> {
    pub fn new(
        random: &'w mut Rng,
        style: &'w Style,
        trailer: &'w mut Trailer,
        callees: &'w [Signature],
    ) -> Self {
        Self {
            random,
            style,
            trailer,
            callees,
            scope: Scope::default(),
            used: Set::default(),
            marked_slots: Vec::new(),
            body: String::new(),
            names: 0,
            subprogram: None,
        }
    }

    pub fn write(mut self, signature: &Signature) -> String {
        let name = &signature.name;
        let graph = Graph::new(self.random, self.style, signature.is_helper);
        let parameters = self.declare_parameters(signature);
        let mut text = signature.header(self.style.main_type(), &parameters);
        if graph.nodes.iter().any(|node| node.is_pad) {
            text += " personality ptr @personality";
        }
        if self.style.has(Feature::DebugInfo) {
            let node = self.trailer.node(format!(
                "distinct !DISubprogram(name: \"{}\", file: !1, type: !2, spFlags: DISPFlagDefinition, unit: !0)",
                &name[1..]
            ));
            self.subprogram = Some(node);
            text += &format!(" !dbg !{node}");
        }
        let mut blocks = Vec::new();
        for number in 0..graph.nodes.len() {
            let block = self.write_block(&graph, &blocks, number);
            blocks.push(block);
        }
        text += " {\n";
        for (number, block) in blocks.iter().enumerate() {
            text += &format!("b{number}:\n");
            for phi in &block.phis {
                text += &self.write_phi(
                    phi,
                    &graph.predecessors(number),
                    &blocks,
                    graph.nodes[number].is_pad,
                );
            }
            text += &block.body;
        }
        text + "}\n"
    }

    fn declare_parameters(&mut self, signature: &Signature) -> String {
        self.scope.trips = "0".into();
        let mut parameters = Vec::new();
        for (position, &(ty, attributes)) in signature.parameters.iter().enumerate() {
            let name = format!("{ARGUMENT_PREFIX}{position}");
            parameters.push(format!("{ty} {attributes} {name}"));
            if ty == Ty::Pointer {
                self.scope.places.push(Place {
                    name,
                    size: ARGUMENT_SIZE,
                    align: ARGUMENT_ALIGNMENT,
                    ty: self.style.main_type(),
                    is_writable: true,
                });
            } else {
                self.scope.values.push(Value {
                    name,
                    ty,
                    expression: None,
                });
            }
        }
        parameters.join(", ")
    }

    pub fn percent(&mut self, chance: u8) -> bool {
        happens(self.random, chance)
    }

    pub fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    /// Adds an instruction to the block.
    pub fn emit(&mut self, instruction: &str) {
        let location = self.location().map(|node| format!(", !dbg !{node}"));
        self.body += &format!("  {instruction}{}\n", location.unwrap_or_default());
    }

    fn location(&mut self) -> Option<usize> {
        let location = format!(
            "!DILocation(line: {}, scope: !{})",
            self.trailer.nodes.len(),
            self.subprogram?
        );
        Some(self.trailer.node(location))
    }

    /// Adds a debug record such as `dbg_value`, if the function has debug info.
    pub fn emit_record(&mut self, kind: &str, ty: Ty, value: &str) {
        if let (Some(scope), Some(location)) = (self.subprogram, self.location()) {
            let variable = self.trailer.node(format!(
                "!DILocalVariable(name: \"x{location}\", scope: !{scope}, type: !3)"
            ));
            self.body +=
                &format!("  #{kind}({ty} {value}, !{variable}, !DIExpression(), !{location})\n");
        }
    }

    /// Adds an instruction whose result only its maker is to use, and returns the name of that.
    pub fn emit_named(&mut self, instruction: &str) -> String {
        let name = self.fresh_name();
        self.emit(&format!("{name} = {instruction}"));
        name
    }

    /// Adds an instruction, brings its result into scope, and returns the name of that.
    pub fn define(&mut self, ty: Ty, instruction: &str) -> String {
        let name = self.emit_named(instruction);
        if self.percent(weights::DEBUG_VALUE) {
            self.emit_record("dbg_value", ty, &name);
        }
        self.scope.values.push(Value {
            name: name.clone(),
            ty,
            expression: None,
        });
        name
    }

    /// A value of this type that is in scope, or else a constant.
    pub fn variable(&mut self, ty: Ty) -> String {
        match self.scope.pick_where(self.random, |value| value.ty == ty) {
            Some(value) => self.mark_used(value.name),
            None => ty.constant(self.random),
        }
    }

    pub fn mark_used(&mut self, name: String) -> String {
        self.used.insert(name.clone());
        name
    }

    /// A value of this type, which is a constant `percent_constant` times in a hundred.
    pub fn operand(&mut self, ty: Ty, percent_constant: u8) -> String {
        if self.style.has(Feature::Undefined) && self.percent(weights::UNDEFINED_OPERAND) {
            pick(self.random, &["undef", "poison"]).into()
        } else if self.percent(percent_constant) {
            ty.constant(self.random)
        } else {
            self.variable(ty)
        }
    }

    pub fn any_type(&mut self) -> Ty {
        if self.random.bool() {
            self.style.main_type()
        } else {
            pick(self.random, &self.style.types)
        }
    }

    fn write_block(&mut self, graph: &Graph, earlier: &[Block], number: usize) -> Block {
        let node = &graph.nodes[number];
        let predecessors = graph.predecessors(number);
        match graph.immediate_dominator(number) {
            Some(dominator) => self.scope = earlier[dominator].scope.clone(),
            None => self.declare_memory(),
        }
        if let [only] = predecessors[..]
            && !node.is_pad
            && graph.is_reachable(number)
        {
            self.scope.values.extend(earlier[only].invoked.clone());
        }
        let phis = self.declare_phis(predecessors.len());
        let exception = node.is_pad.then(|| {
            let clause = pick(self.random, &["cleanup", "catch ptr null"]);
            self.emit_named(&format!("landingpad {{ ptr, i32 }} {clause}"))
        });
        if !graph.is_reachable(number) && self.random.bool() {
            // Where nothing leads, an instruction may use its own result.
            let ty = self.style.main_type();
            self.define(ty, &format!("add {ty} %v{}, 1", self.names + 1));
        }
        for _ in 0..pick(self.random, &[0, 0, 1, 1, 2, 2, 3, 4, 6])
            + 2 * usize::from(graph.nodes.len() < 3)
        {
            self.write_instruction();
        }
        let invoked = self.write_terminator(node, number, exception);
        Block {
            phis,
            body: std::mem::take(&mut self.body),
            scope: self.scope.clone(),
            invoked,
        }
    }

    fn declare_phis(&mut self, predecessors: usize) -> Vec<Phi> {
        let count = match predecessors {
            0 => 0,
            1 => pick(self.random, &[0, 0, 0, 0, 1]),
            _ => pick(self.random, &[0, 1, 1, 2, 2, 3]),
        };
        let mut phis = Vec::new();
        for _ in 0..count {
            let ty = if self.percent(weights::BOOLEAN_PHI) {
                BOOL
            } else {
                self.any_type()
            };
            let name = self.fresh_name();
            self.scope.values.push(Value {
                name: name.clone(),
                ty,
                expression: None,
            });
            phis.push(Phi {
                name,
                ty,
                counts_trips: false,
            });
        }
        if predecessors > 1 && self.style.has(Feature::Loops) {
            self.scope.trips = self.fresh_name();
            phis.push(Phi {
                name: self.scope.trips.clone(),
                ty: Ty::Int(8),
                counts_trips: true,
            });
        }
        phis
    }

    /// Each edge from one block must bring the same value.
    fn write_phi(
        &mut self,
        phi: &Phi,
        predecessors: &[usize],
        blocks: &[Block],
        is_in_pad: bool,
    ) -> String {
        let percent_constant = pick(self.random, &constant::PHI_ENTRIES);
        let mut entries = irpipe_ir::Map::default();
        for &from in predecessors {
            entries.entry(from).or_insert_with(|| {
                self.scope = blocks[from].scope.clone();
                if !is_in_pad {
                    self.scope.values.extend(blocks[from].invoked.clone());
                }
                if phi.counts_trips {
                    self.scope.trips.clone()
                } else {
                    self.operand(phi.ty, percent_constant)
                }
            });
        }
        let entries = predecessors
            .iter()
            .map(|from| format!("[ {}, %b{from} ]", entries[from]));
        format!(
            "  {} = phi {} {}\n",
            phi.name,
            phi.ty,
            Vec::from_iter(entries).join(", ")
        )
    }

    fn write_instruction(&mut self) {
        match Instruction::draw(self.random) {
            Instruction::Access if self.style.has(Feature::Memory) => self.write_access(),
            Instruction::Call if self.style.has(Feature::Calls) => {
                let call = self.call();
                self.define(self.style.main_type(), &format!("call {call}"));
            }
            Instruction::Setjmp if self.style.has(Feature::SecondReturns) => self.write_setjmp(),
            _ => self.write_arithmetic(),
        }
    }

    fn write_setjmp(&mut self) {
        let status = self.emit_named("call i32 @_setjmp(ptr @jump_buffer) returns_twice");
        self.define(BOOL, &format!("icmp eq i32 {status}, 0"));
    }

    /// What follows `call` or `invoke`, for a function that returns the main type.
    fn call(&mut self) -> String {
        if let Some(callee) = self.random.choice(self.callees)
            && self.percent(weights::CALL_OF_DEFINITION)
        {
            return self.call_of(callee);
        }
        let declarations = [
            "@unknown", "@unknown", "@unknown", "@pure", "@partial", "@look", "@log",
        ];
        let callee = pick(self.random, &declarations);
        let ty = self.style.main_type();
        let argument = self.operand(ty, constant::ARGUMENT_OF_DECLARATION);
        format!("{ty} {callee}({ty} {argument})")
    }

    fn call_of(&mut self, callee: &Signature) -> String {
        let ty = self.style.main_type();
        let mut argument = |&(ty, attributes): &(Ty, &str)| match ty {
            Ty::Pointer if attributes == BY_VALUE => {
                format!("ptr {BY_VALUE} {}", self.pointer_argument())
            }
            Ty::Pointer => format!("ptr {}", self.pointer_argument()),
            _ => format!(
                "{ty} {}",
                self.operand(ty, constant::ARGUMENT_OF_DEFINITION)
            ),
        };
        let arguments = Vec::from_iter(callee.parameters.iter().map(&mut argument));
        let Signature {
            convention, name, ..
        } = callee;
        format!("{convention}{ty} {name}({})", arguments.join(", "))
    }

    /// Returns the result of an `invoke`.
    fn write_terminator(
        &mut self,
        node: &Node,
        number: usize,
        exception: Option<String>,
    ) -> Option<Value> {
        let ty = self.style.main_type();
        match (&node.targets[..], exception) {
            ([], Some(exception)) => self.emit(&format!("resume {{ ptr, i32 }} {exception}")),
            ([], None) if number > 1 && self.percent(weights::UNREACHABLE_END) => {
                self.emit("unreachable")
            }
            ([], None) => self.write_return(),
            ([normal, pad], _) if node.is_invoke => {
                let call = self.call();
                let name = self.emit_named(&format!(
                    "invoke {call} to label %b{normal} unwind label %b{pad}"
                ));
                return Some(Value {
                    name,
                    ty,
                    expression: None,
                });
            }
            ([target], _) => self.emit(&format!("br label %b{target}")),
            (&[header, exit], _) if header <= number => self.write_latch(header, exit),
            ([first, second], _)
                if !self.style.has(Feature::Switches)
                    || self.percent(weights::BRANCH_RATHER_THAN_SWITCH) =>
            {
                let condition = self.condition();
                self.emit(&format!(
                    "br i1 {condition}, label %b{first}, label %b{second}"
                ));
            }
            ([default, cases @ ..], _) => self.write_switch(*default, cases),
        }
        None
    }

    /// Returns all results that have no use yet, mixed into one, so that a wrong one shows.
    fn write_return(&mut self) {
        let ty = self.style.main_type();
        let mut result = self.variable(ty);
        let mut unused = self.scope.values.clone();
        unused.retain(|value| {
            !self.used.contains(&value.name)
                && happens(self.random, weights::UNUSED_VALUE_IS_RETURNED)
        });
        for value in unused {
            let part = self.as_main_type(&value);
            let mixer = pick(self.random, &["xor", "add", "sub"]);
            result = self.emit_named(&format!("{mixer} {ty} {result}, {part}"));
        }
        self.end_lifetimes();
        self.emit(&format!("ret {ty} {result}"));
    }

    fn write_latch(&mut self, header: usize, exit: usize) {
        self.scope.trips = self.emit_named(&format!("add i8 {}, 1", self.scope.trips));
        let limit = pick(self.random, &[1, 2, 3, 3, 4, 6]);
        let mut again = self.emit_named(&format!("icmp ult i8 {}, {limit}", self.scope.trips));
        if self.percent(weights::SECOND_LOOP_CONDITION) {
            let condition = self.condition();
            again = self.emit_named(&format!("and i1 {again}, {condition}"));
        }
        self.emit(&format!("br i1 {again}, label %b{header}, label %b{exit}"));
    }

    fn write_switch(&mut self, default: usize, targets: &[usize]) {
        let ty = self.style.main_type();
        let value = self.operand(ty, constant::SWITCH_VALUE);
        let mut numbers = Set::default();
        while numbers.len() < targets.len() {
            numbers.insert(integer(self.random, ty.lane_bits().unwrap_or(8)));
        }
        let cases = numbers
            .iter()
            .zip(targets)
            .map(|(number, target)| format!("{ty} {number}, label %b{target}"));
        self.emit(&format!(
            "switch {ty} {value}, label %b{default} [ {} ]",
            Vec::from_iter(cases).join(" ")
        ));
    }
}
