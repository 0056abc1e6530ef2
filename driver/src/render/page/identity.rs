//! Which value before a pass each value after it is, by the IR's own handles.
//!
//! A pass that runs in this process leaves the handle of every value that it keeps, whatever
//! becomes of its name or number. One that runs elsewhere sends back a new module, and there the
//! diff can only guess.

use irpipe_ir::{Function, Global, Map, Module, Type, Value};

/// For each value of a function that was there before, how it is spelt now and how it was then.
pub(super) type Origins = Vec<(String, String)>;

/// The values of each function as they were last seen, in order, with their spellings.
pub(super) struct Tracker(Map<Global, Vec<(Value, String)>>);

/// The entry block comes first, since it tells whether the handles are still those of the same
/// body.
fn locals<'f>(f: &'f Function) -> impl Iterator<Item = Value> + 'f {
    let results = f
        .instructions()
        .filter(|&inst| f.type_of(inst) != Type::VOID);
    f.blocks()
        .map(Value::from)
        .chain(f.arguments())
        .chain(results.map(Value::from))
}

impl Tracker {
    pub(super) fn new(module: &Module) -> Self {
        let spelt = |f: &Function| locals(f).map(|value| (value, f.display(value))).collect();
        Self(
            module
                .functions()
                .map(|f| (f.as_global(), spelt(&f)))
                .collect(),
        )
    }

    /// The manager may compact a body just before a pass. That gives its values new handles, in the
    /// same order.
    pub(super) fn renew_handles(&mut self, f: &Function) {
        let Some(known) = self.0.get_mut(&f.as_global()) else {
            return;
        };
        if known[0].0 != f.entry() && known.len() == locals(f).count() {
            for ((handle, _), value) in known.iter_mut().zip(locals(f)) {
                *handle = value;
            }
        }
    }

    /// Moves on to the module as a pass has left it. Returns the origins of each function whose
    /// handles have lasted.
    pub(super) fn advance(&mut self, module: &Module) -> Map<String, Origins> {
        let before = std::mem::replace(self, Self::new(module));
        let mut by_function = Map::default();
        for (global, values) in before.0 {
            let mut earlier = Map::from_iter(values);
            let origin =
                |(value, now): &(Value, String)| Some((now.clone(), earlier.swap_remove(value)?));
            let origins =
                Origins::from_iter(self.0.get(&global).into_iter().flatten().filter_map(origin));
            if !origins.is_empty() {
                by_function.insert(module.display(global), origins);
            }
        }
        by_function
    }
}
