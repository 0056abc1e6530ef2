//! Which function calls which, and the strongly connected components of that graph.
//!
//! The components come from Tarjan's algorithm ("Depth-first search and linear graph algorithms",
//! 1972), which finishes a component only after all that it calls. It runs on a stack of its own,
//! since a chain of calls can be very long.

use irpipe_ir::{Global, Module, Set};

use super::global_uses::GlobalUses;

crate::module_analysis!(
    "callgraph",
    "Which function calls which",
    CallGraph,
    |module, _| CallGraph::new(module)
);

/// The direct calls between the functions that a module defines.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::CallGraph;
///
/// let module: Module = "
///     define void @main() {
///       call void @again()
///       ret void
///     }
///     define void @again() {
///       call void @again()
///       ret void
///     }".parse()?;
/// let [main, again] = ["main", "again"].map(|name| module.find_global(name).unwrap());
/// let graph = CallGraph::new(&module);
/// assert_eq!(graph.components().collect::<Vec<_>>(), [[again], [main]]);
/// assert!(graph.is_recursive(again) && !graph.is_recursive(main));
/// assert_eq!(graph.callers(again), [main, again]);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Debug)]
pub struct CallGraph {
    /// By [`Global::index`].
    nodes: Vec<Node>,
    components: Vec<Vec<Global>>,
    uses: GlobalUses,
}

#[derive(Clone, Debug, Default)]
struct Node {
    callees: Vec<Global>,
    callers: Vec<Global>,
    component: Option<usize>,
}

impl CallGraph {
    /// Reads the whole module.
    ///
    /// # Panics
    /// In any pass but a module pass.
    #[track_caller]
    pub fn new(module: &Module) -> Self {
        let uses = GlobalUses::new(module);
        let functions = Vec::from_iter(module.functions().map(|f| f.as_global()));
        let mut nodes = vec![Node::default(); module.global_capacity()];
        for &callee in &functions {
            let calls = uses
                .of(callee)
                .iter()
                .filter(|found| found.as_call().is_some());
            let mut callers = Vec::from_iter(calls.map(|call| call.user()));
            callers.dedup();
            for caller in &callers {
                nodes[caller.index()].callees.push(callee);
            }
            nodes[callee.index()].callers = callers;
        }
        let mut graph = Self {
            nodes,
            components: Vec::new(),
            uses,
        };
        graph.find_components(&functions);
        graph
    }

    /// The defined functions that a function calls directly, each once, in the module's order.
    pub fn callees(&self, function: Global) -> &[Global] {
        self.nodes
            .get(function.index())
            .map_or(&[], |node| &node.callees)
    }

    /// The functions that directly call a defined function, each once, in the module's order.
    pub fn callers(&self, function: Global) -> &[Global] {
        self.nodes
            .get(function.index())
            .map_or(&[], |node| &node.callers)
    }

    /// The uses of globals that the graph was made from.
    pub fn uses(&self) -> &GlobalUses {
        &self.uses
    }

    /// The groups of functions that call one another, each after all that it calls.
    pub fn components(&self) -> impl ExactSizeIterator<Item = &[Global]> + DoubleEndedIterator {
        self.components.iter().map(Vec::as_slice)
    }

    /// The place of a defined function's group among the [`components`](Self::components).
    pub fn component_of(&self, function: Global) -> Option<usize> {
        self.nodes.get(function.index())?.component
    }

    /// Whether a function can call itself by direct calls alone.
    pub fn is_recursive(&self, function: Global) -> bool {
        let has_company = self
            .component_of(function)
            .is_some_and(|at| self.components[at].len() > 1);
        has_company || self.callees(function).contains(&function)
    }

    fn find_components(&mut self, functions: &[Global]) {
        /// A function that the search has entered and not yet left.
        struct Frame {
            /// Its place among the open functions.
            place: usize,
            next_callee: usize,
            /// The lowest place of an open function that it leads to.
            lowest: usize,
        }

        // The functions that have been entered and are in no component yet, in the order of entry.
        let mut open = Set::<Global>::default();
        let mut frames = Vec::<Frame>::new();
        for &root in functions {
            let mut entering = self.component_of(root).is_none().then_some(root);
            loop {
                if let Some(function) = entering.take() {
                    let (place, _) = open.insert_full(function);
                    frames.push(Frame {
                        place,
                        next_callee: 0,
                        lowest: place,
                    });
                }
                let Some(frame) = frames.last_mut() else {
                    break;
                };
                if let Some(&callee) = self.callees(open[frame.place]).get(frame.next_callee) {
                    frame.next_callee += 1;
                    match open.get_index_of(&callee) {
                        Some(place) => frame.lowest = frame.lowest.min(place),
                        None => entering = self.component_of(callee).is_none().then_some(callee),
                    }
                    continue;
                }

                let Frame { place, lowest, .. } = *frame;
                frames.pop();
                if let Some(caller) = frames.last_mut() {
                    caller.lowest = caller.lowest.min(lowest);
                }
                if lowest == place {
                    // The last one entered comes first, which puts callees before callers as far as
                    // a cycle allows.
                    let members = Vec::from_iter((place..open.len()).filter_map(|_| open.pop()));
                    for member in &members {
                        self.nodes[member.index()].component = Some(self.components.len());
                    }
                    self.components.push(members);
                }
            }
        }
    }
}
