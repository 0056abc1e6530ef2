//! What a run knows of values and of memory.

use std::collections::BTreeMap;

use crate::lint::flow::origin;
use crate::semantics::{field_at, is_interposable};
use crate::{Constant, Function, Global, GlobalKind, Linkage, Map, Type, TypeKind, Value};

/// The number of a step of the run.
pub(in crate::lint) type Time = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::lint) enum Object {
    /// An alloca whose address goes nowhere, so that only its own function can change it.
    Variable(Time),
    /// Any other alloca, or a block of the heap.
    Block(Time),
    /// What a parameter of the first function points to.
    Argument(usize),
    Global(Global),
}

impl Object {
    /// Whether a write to another object may be one to this. `None` stands for any object.
    fn may_be(self, other: Option<Self>) -> bool {
        use Object::{Argument, Global, Variable};
        match (self, other) {
            (Variable(_), _) => false,
            (_, None) => true,
            // A caller cannot pass what the run itself has allocated.
            (Argument(_), Some(Argument(_) | Global(_))) | (Global(_), Some(Argument(_))) => {
                Some(self) != other
            }
            _ => false,
        }
    }
}

/// What a write may do to a `jmp_buf` that it is not known to touch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Handlers {
    /// No program writes into one by chance.
    Stay,
    /// It copies a block of memory, or is a `setjmp`.
    MayChange,
}

impl Handlers {
    pub fn at_store_of(ty: Type) -> Self {
        if ty.is_scalar() {
            Self::Stay
        } else {
            Self::MayChange
        }
    }
}

/// Where a pointer has come from. A lint sets this, and it stays with all that is derived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::lint) enum Route {
    Plain,
    /// From the result of the function in question.
    Returned,
    /// From a copy that this function has left in memory.
    Kept,
}

#[derive(Clone, Copy)]
pub(in crate::lint) struct Address {
    pub object: Object,
    pub offset: Option<i64>,
    pub route: Route,
}

impl Address {
    pub fn is_same_as(self, other: Self) -> bool {
        self.object == other.object && self.offset.is_some() && self.offset == other.offset
    }
}

#[derive(Clone, Copy)]
pub(in crate::lint) enum Datum {
    Unknown,
    /// What a variable holds before its first store.
    Unset,
    /// A number, or null.
    Constant(Value),
    Pointer(Address),
    /// What the `setjmp` of that time has put into its buffer.
    Handler(Time),
}

impl Datum {
    pub(super) fn start_of(object: Object) -> Self {
        Self::Pointer(Address {
            object,
            offset: Some(0),
            route: Route::Plain,
        })
    }

    pub(super) fn of_constant(f: &Function<'_>, value: Value) -> Self {
        if let Some(Constant::Int(_) | Constant::Float(_) | Constant::Zero) = f.constant(value) {
            return Self::Constant(value);
        }
        let (base, offset) = origin(f, value);
        let is_object = |&global: &Global| {
            let info = f.global(global);
            matches!(info.kind(), GlobalKind::Variable | GlobalKind::Function)
                && info.linkage() != Linkage::ExternWeak
        };
        match base.as_global().filter(is_object) {
            Some(global) => Self::Pointer(Address {
                object: Object::Global(global),
                offset: Some(offset),
                route: Route::Plain,
            }),
            None => Self::Unknown,
        }
    }

    pub(super) fn as_constant(self) -> Option<Value> {
        match self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_address(self) -> Option<Address> {
        match self {
            Self::Pointer(address) => Some(address),
            _ => None,
        }
    }

    /// Whether two values are equal, if that is known.
    pub fn equals(self, other: Self) -> Option<bool> {
        // A caller may pass null, or any object.
        let is_distinct = |it: Address| !matches!(it.object, Object::Argument(_));
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => Some(a == b),
            (Self::Pointer(a), Self::Pointer(b)) if a.object == b.object => {
                Some(a.offset? == b.offset?)
            }
            (Self::Pointer(a), Self::Pointer(b)) => {
                (is_distinct(a) && is_distinct(b)).then_some(false)
            }
            (Self::Pointer(it), Self::Constant(_)) | (Self::Constant(_), Self::Pointer(it)) => {
                is_distinct(it).then_some(false)
            }
            _ => None,
        }
    }
}

/// What one store has left.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub datum: Datum,
    pub bytes: i64,
    pub written: Time,
}

/// What an object holds outside its cells.
#[derive(Clone, Copy, Default)]
pub(super) enum Background {
    #[default]
    Unknown,
    Unset,
    /// So many bytes at its start are zero.
    Zeros(u64),
    /// It starts with this constant.
    Constant(Value),
}

#[derive(Clone, Default)]
struct Contents {
    /// By their offsets. They do not overlap.
    cells: BTreeMap<i64, Cell>,
    background: Background,
}

impl Contents {
    fn overlapping(&self, start: i64, bytes: i64) -> impl Iterator<Item = (i64, Cell)> {
        let earlier = self.cells.range(..start.saturating_add(bytes)).rev();
        earlier
            .map(|(&at, &cell)| (at, cell))
            .take_while(move |(at, cell)| at.saturating_add(cell.bytes) > start)
    }
}

#[derive(Clone, Default)]
pub(in crate::lint) struct Memory {
    objects: Map<Object, Contents>,
    /// Whether each global that is not among `objects` still has its initializer.
    pub(super) is_at_start: bool,
    /// Whether an [`Object::Argument`] has been among `objects`.
    has_arguments: bool,
}

impl Memory {
    /// How many steps it takes to go through it.
    pub fn size(&self) -> usize {
        self.objects.values().map(|it| 1 + it.cells.len()).sum()
    }

    /// The initializer of a global that is known to hold it.
    pub(super) fn initializer(&self, f: &Function<'_>, object: Object) -> Option<Value> {
        let Object::Global(global) = object else {
            return None;
        };
        let info = f.global(global);
        let is_untouched = self.is_at_start && !self.objects.contains_key(&object);
        if is_interposable(f, global) || !(info.is_constant() || is_untouched) {
            return None;
        }
        info.initializer()
    }

    /// Starts an object anew.
    pub(super) fn fill(&mut self, object: Object, background: Background) {
        self.has_arguments |= matches!(object, Object::Argument(_));
        let cells = BTreeMap::new();
        self.objects.insert(object, Contents { cells, background });
    }

    pub(super) fn remove(&mut self, object: Object) {
        self.objects.swap_remove(&object);
    }

    /// Most writes have no aliases, and need no search for them.
    pub(super) fn may_know_alias_of(&self, target: Option<Object>) -> bool {
        match target {
            Some(Object::Variable(_) | Object::Block(_)) => false,
            Some(Object::Global(_)) => self.has_arguments,
            Some(Object::Argument(_)) | None => true,
        }
    }

    /// Forgets the other objects that a write to `target` may change.
    pub(super) fn forget_aliases(&mut self, target: Option<Object>, handlers: Handlers) {
        if let Some(Object::Argument(_)) | None = target {
            self.is_at_start = false;
        }
        self.objects.retain(|object, contents| {
            if !object.may_be(target) {
                return true;
            }
            contents.background = Background::Unknown;
            contents.cells.retain(|_, cell| {
                handlers == Handlers::Stay && matches!(cell.datum, Datum::Handler(_))
            });
            !contents.cells.is_empty()
        });
    }

    pub(super) fn write(&mut self, f: &Function<'_>, address: Address, cell: Cell) {
        let Some(start) = address.offset else {
            return self.fill(address.object, Background::Unknown);
        };
        if let Some(initializer) = self.initializer(f, address.object) {
            self.fill(address.object, Background::Constant(initializer));
        }
        self.has_arguments |= matches!(address.object, Object::Argument(_));
        let contents = self.objects.entry(address.object).or_default();
        for (at, old) in Vec::from_iter(contents.overlapping(start, cell.bytes)) {
            contents.cells.remove(&at);
            if (at, old.bytes) != (start, cell.bytes) {
                contents.background = Background::Unknown;
            }
        }
        contents.cells.insert(start, cell);
    }

    /// The cell that starts at an address.
    pub(super) fn cell(&self, address: Address) -> Option<Cell> {
        let contents = self.objects.get(&address.object)?;
        contents.cells.get(&address.offset?).copied()
    }

    pub fn read(&self, f: &Function<'_>, address: Address, ty: Type) -> Datum {
        self.try_read(f, address, ty).unwrap_or(Datum::Unknown)
    }

    fn try_read(&self, f: &Function<'_>, address: Address, ty: Type) -> Option<Datum> {
        let (start, bytes) = (address.offset?, f.store_size(ty)?);
        if let Some(initializer) = self.initializer(f, address.object) {
            return part_of(f, initializer, start.try_into().ok()?, ty);
        }
        let contents = self.objects.get(&address.object)?;
        if let Some((at, cell)) = contents.overlapping(start, bytes as i64).next() {
            let has_type = match cell.datum {
                Datum::Constant(value) => f.type_of(value) == ty,
                _ => ty.is_pointer(),
            };
            return (at == start && has_type).then_some(cell.datum);
        }
        let start = u64::try_from(start).ok()?;
        match contents.background {
            Background::Unknown => None,
            Background::Unset => Some(Datum::Unset),
            Background::Zeros(length) if start.saturating_add(bytes) <= length => zero(f, ty),
            Background::Zeros(_) => None,
            Background::Constant(value) => part_of(f, value, start, ty),
        }
    }

    /// Marks the copies of a pointer that have been stored since a time.
    pub fn mark_copies(&mut self, pointer: Address, since: Time, route: Route) {
        let cells = self
            .objects
            .values_mut()
            .flat_map(|it| it.cells.values_mut());
        for cell in cells.filter(|cell| cell.written > since) {
            if let Datum::Pointer(copy) = &mut cell.datum
                && copy.is_same_as(pointer)
            {
                copy.route = route;
            }
        }
    }
}

fn zero(f: &Function<'_>, ty: Type) -> Option<Datum> {
    ty.is_scalar().then(|| Datum::of_constant(f, f.zero(ty)))
}

/// The scalar of type `ty` that lies `offset` bytes into a constant.
fn part_of(f: &Function<'_>, mut constant: Value, mut offset: u64, ty: Type) -> Option<Datum> {
    loop {
        let whole = f.type_of(constant);
        if offset.checked_add(f.store_size(ty)?)? > f.store_size(whole)? {
            return None;
        }
        if whole == ty {
            return Some(Datum::of_constant(f, constant));
        }
        (constant, offset) = match (f.constant(constant)?, f.type_kind(whole)) {
            (Constant::Zero, _) => return zero(f, ty),
            (Constant::Bytes(text), TypeKind::Array { element, .. }) if element == Type::I8 => {
                (f.int(Type::I8, (*text.get(offset as usize)?).into()), 0)
            }
            (Constant::Aggregate(elements), TypeKind::Array { element, .. }) => {
                let stride = f.alloc_size(element)?;
                let index = offset.checked_div(stride)?;
                (*elements.get(index as usize)?, offset % stride)
            }
            (Constant::Aggregate(fields), TypeKind::Struct { .. }) => {
                let index = field_at(f, whole, offset)?;
                (*fields.get(index)?, offset - f.field_offset(whole, index)?)
            }
            _ => return None,
        };
    }
}
