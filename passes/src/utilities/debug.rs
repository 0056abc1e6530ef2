//! Keeps debug info true when a variable moves from memory to values.
//!
//! While a variable lives in a stack slot, one `#dbg_declare` says so for the whole function. Once
//! the slot is gone, a `#dbg_value` has to say what the variable holds, after each assignment and
//! where paths meet.

use irpipe_ir::{
    Builder, DebugKeyword, Field, FieldValue, Function, FunctionEditor, Inst, Metadata, Module,
    NodeKind, Op, Record, RecordKind, Result, Value,
};

/// How far a chain of types, scopes or inlined calls is followed. Invalid debug info may hold a
/// cycle.
pub(super) const CHAIN_LIMIT: usize = 4096;

/// The elements of a `!DIExpression`.
pub(super) fn elements(module: &Module, expression: Option<Metadata>) -> Vec<FieldValue> {
    expression
        .and_then(|expression| module.as_node(expression))
        .map_or(Vec::new(), |node| node.elements().collect())
}

/// The element that is spelt so.
pub(super) fn keyword(word: &str) -> FieldValue {
    DebugKeyword::from_keyword(word)
        .expect("callers name only DWARF's own words")
        .into()
}

/// How an element is spelt, unless it is a number.
pub(super) fn spelling(element: &FieldValue) -> &'static str {
    if let FieldValue::Keyword(keyword) = element {
        keyword.keyword()
    } else {
        ""
    }
}

pub(super) fn reference(module: &Module, node: Metadata, field: Field) -> Option<Metadata> {
    module.as_node(node)?.reference(field)
}

pub(super) fn number(module: &Module, node: Metadata, field: Field) -> u32 {
    module
        .as_node(node)
        .and_then(|node| node.int(field))
        .unwrap_or(0) as u32
}

pub(super) fn kind(module: &Module, node: Metadata) -> Option<NodeKind> {
    module.as_node(node).map(|node| node.kind())
}

pub(super) fn chain(
    module: &Module,
    first: Option<Metadata>,
    field: Field,
) -> impl Iterator<Item = Metadata> {
    std::iter::successors(first, move |&node| reference(module, node, field)).take(CHAIN_LIMIT)
}

/// A source variable that a debug record places in a stack slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SlotVariable {
    variable: Metadata,
    /// What applies to the slot's value.
    expression: Metadata,
    /// Line 0 in the scope of the record, since an assignment is not where the variable was
    /// declared.
    location: Metadata,
    /// Whether the slot's value gives all of the variable. If not, it is reported as unknown.
    is_described: bool,
    /// Whether the record says where the variable lives, and not only where it is at one point.
    pub(super) is_declared: bool,
    /// Whether that record is a `#dbg_assign`.
    is_tracked: bool,
}

impl SlotVariable {
    /// The variable that `record` finds in the alloca `slot`, if it reads the slot and does not
    /// just hold its address.
    pub(super) fn of(f: &Function, record: Record, slot: Inst) -> Option<Self> {
        let Op::Alloca { ty, count, .. } = f.op(slot) else {
            return None;
        };
        let variable = f.record_variable(record)?;
        let mut expression = f.record_expression(record)?;
        let operations = elements(f, Some(expression));
        let dereferences = operations
            .first()
            .is_some_and(|first| spelling(first) == "DW_OP_deref");
        let is_tracked = f
            .record_assignment(record)
            .is_some_and(|assignment| assignment.address == slot);
        let is_declared = is_tracked || f.record_kind(record) == RecordKind::Declare;
        let is_described = if !is_declared {
            if !dereferences {
                return None;
            }
            expression = f.debug_expression(operations.get(1..)?).ok()?;
            true
        } else if dereferences {
            operations.len() == 1
        } else {
            let bits = f.alloc_size(ty).map(|bytes| i128::from(bytes) * 8);
            described_bits(f, variable, &operations)
                .map_or(f.as_int(count) == Some(1), |needed| bits >= Some(needed))
        };
        let declared = f.record_location(record)?;
        let location = f
            .location(
                0,
                0,
                reference(f, declared, Field::Scope)?,
                reference(f, declared, Field::InlinedAt),
            )
            .ok()?;
        let is_well_formed = (kind(f, variable), kind(f, expression))
            == (Some(NodeKind::LocalVariable), Some(NodeKind::Expression));
        is_well_formed.then_some(Self {
            variable,
            expression,
            location,
            is_described,
            is_declared,
            is_tracked,
        })
    }

    /// Says before `store` that the variable gets its value.
    pub(super) fn describe_store(self, f: &mut FunctionEditor, store: Inst) -> Result<()> {
        let stored = f.operand(store, 0);
        // Such a store has a `#dbg_assign` of its own, which `retire` turns into a `#dbg_value`.
        let is_tracked_here = self.is_tracked && f.attachment(store, "DIAssignID").is_some();
        if is_tracked_here {
            return Ok(());
        }
        let value = if self.is_described {
            stored
        } else {
            f.poison(f.type_of(stored))
        };
        f.before(store)
            .debug_value(value, self.variable, self.expression, self.location)
            .map(drop)
    }

    /// Says that the variable has the value of a phi.
    pub(super) fn describe_phi(self, builder: &mut Builder, phi: Inst) -> Result<()> {
        if self.is_declared && self.is_described {
            builder.debug_value(phi, self.variable, self.expression, self.location)?;
        }
        Ok(())
    }

    /// Removes the record, whose slot is about to go. A `#dbg_assign` also gives a value, and that
    /// part stays.
    pub(super) fn retire(self, f: &mut FunctionEditor, record: Record, slot: Inst) -> Result<()> {
        let marks_the_slot = f.record_assignment(record).map(|assignment| assignment.id)
            == f.attachment(slot, "DIAssignID");
        let values: Vec<Value> = f.record_values(record).collect();
        if let (true, [value], Some(next)) = (
            self.is_tracked && !marks_the_slot,
            &values[..],
            f.record_position(record),
        ) {
            let location = f.record_location(record).unwrap_or(self.location);
            f.before(next)
                .debug_value(*value, self.variable, self.expression, location)?;
        }
        f.erase_record(record)
    }
}

/// How many bits of a variable an expression speaks of, if that is known.
fn described_bits(module: &Module, variable: Metadata, operations: &[FieldValue]) -> Option<i128> {
    let size = |ty| {
        module
            .as_node(ty)?
            .int(Field::Size)
            .filter(|&bits| bits != 0)
    };
    let mut types = chain(
        module,
        reference(module, variable, Field::Type),
        Field::BaseType,
    );
    let whole = types
        .find(|&ty| size(ty).is_some() || kind(module, ty) != Some(NodeKind::DerivedType))
        .and_then(size);
    match operations {
        [.., last, _, bits] if spelling(last) == "DW_OP_LLVM_fragment" => {
            whole.into_iter().chain(bits.as_int()).min()
        }
        _ => whole,
    }
}

/// Says of a stack slot that it holds one part of what a `#dbg_declare` places in another: the
/// `size` bytes from `offset` on. This is for a pass that splits slots. Nothing is said of padding,
/// or of a more involved record.
#[track_caller]
pub fn declare_fragment(
    f: &mut FunctionEditor,
    record: Record,
    slot: Inst,
    offset: u64,
    size: u64,
) -> Result<()> {
    let (Some(variable), Some(location), Some(position)) = (
        f.record_variable(record),
        f.record_location(record),
        f.record_position(record),
    ) else {
        return Ok(());
    };
    let operations = elements(f, f.record_expression(record));
    let first_bit = match &operations[..] {
        _ if f.record_kind(record) != RecordKind::Declare => None,
        [] => Some(0),
        [operation, first_bit, _] if spelling(operation) == "DW_OP_LLVM_fragment" => {
            first_bit.as_int()
        }
        _ => None,
    };
    let (Some(first_bit), Some(described)) = (first_bit, described_bits(f, variable, &operations))
    else {
        return Ok(());
    };
    let start = i128::from(offset) * 8;
    let bits = (i128::from(size) * 8).min(described - start);
    let fragment = [
        keyword("DW_OP_LLVM_fragment"),
        FieldValue::Int(first_bit + start),
        FieldValue::Int(bits),
    ];
    let expression = match bits {
        ..=0 => return Ok(()),
        _ if bits == described => f.debug_expression(&operations)?,
        _ => f.debug_expression(&fragment)?,
    };
    f.before(position)
        .debug_declare(slot, variable, expression, location)
        .map(drop)
}
