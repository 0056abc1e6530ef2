//! Scalar evolution: how integers and pointers change from one iteration of a loop to the next.
//!
//! One walk in reverse postorder gives each instruction its expression (`read.rs`, `expr.rs`). Then
//! the exits of each loop give its count (`count.rs`), which bounds the ranges (`ranges.rs`).

mod count;
pub(crate) mod expr;
mod ranges;
mod read;

use std::sync::Arc;

use irpipe_ir::analysis::{Loop, Loops};
use irpipe_ir::semantics::has_hidden_control_flow;
use irpipe_ir::{Block, Function, Inst, Map, Opcode, Value};

use crate::{PassContext, analysis};
use count::{Counter, LoopCounts};
use expr::{Expr, Factor};
use read::{Reader, Reading};

analysis!(
    "scalar-evolution",
    "Recurrences, and how often each loop goes round",
    ScalarEvolution,
    ScalarEvolution::new,
    print = print,
);

/// A loop that holds one nested deeper is not counted, since each count reads the whole loop.
const HEIGHT_LIMIT: usize = 32;

/// The expressions of a function's integers and pointers, and the counts of its loops.
///
/// A loop is named by its header. Integers of more than 64 bits, and vectors, have no expression.
/// What is said of a value holds unless it is poison, and what is said of a loop holds in every run
/// without undefined behaviour.
///
/// ```
/// use irpipe::utilities::ScalarEvolution;
/// use irpipe::{Module, PassContext};
///
/// let module: Module = "
///     define void @f() {
///     entry:
///       br label %loop
///     loop:
///       %i = phi i32 [ 5, %entry ], [ %next, %loop ]
///       %next = add i32 %i, 3
///       %more = icmp ult i32 %next, 20
///       br i1 %more, label %loop, label %done
///     done:
///       ret void
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// let evolution = PassContext::default().analysis::<ScalarEvolution>(&f);
/// let (header, i) = (f.blocks().nth(1).unwrap(), f.find("i").unwrap());
/// assert_eq!(evolution.trip_count(header), Some(5));
/// assert_eq!(evolution.recurrence(&f, i, header).unwrap().step.as_int(), Some(3));
/// assert_eq!(evolution.exit_value(&f, i, header).unwrap().as_int(), Some(17));
/// let range = evolution.range(&f, &evolution.of(&f, i).unwrap(), header).unwrap();
/// assert_eq!((range.unsigned_min(), range.unsigned_max()), (5, 17));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct ScalarEvolution {
    loops: Arc<Loops>,
    /// The place of each block in reverse postorder, by its index.
    order: Vec<usize>,
    /// The plain reading of each instruction, and the extended ones of each recurrence.
    values: Map<(Inst, Reading), Expr>,
    counts: Map<Block, LoopCounts>,
}

/// A value that is `start` in the first iteration of a loop, and gains `step` in each.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recurrence {
    /// It is the same throughout the loop.
    pub start: Expr,
    /// So is this.
    pub step: Expr,
}

impl Recurrence {
    fn of(f: &Function, cycle: Loop, expr: &Expr) -> Option<Self> {
        let (start, step) = expr.split_off_step(cycle.header());
        (is_invariant(f, cycle, &start) && is_invariant(f, cycle, &step))
            .then_some(Self { start, step })
    }
}

fn is_invariant(f: &Function, cycle: Loop, expr: &Expr) -> bool {
    !expr.has(&|factor| match *factor {
        Factor::Value(value, _) => !cycle.is_invariant(f, value),
        Factor::Iteration(header) => cycle.contains(header),
        _ => false,
    })
}

impl ScalarEvolution {
    fn new(f: &Function, context: &mut PassContext) -> Self {
        let blocks = f.dominator_tree().cfg().reverse_postorder();
        let mut evolution = Self {
            loops: context.analysis(f),
            order: vec![usize::MAX; f.block_capacity()],
            values: Map::default(),
            counts: Map::default(),
        };
        for (place, block) in blocks.iter().enumerate() {
            evolution.order[block.index()] = place;
        }
        // A second return of `setjmp` goes round a loop with no back edge.
        if has_hidden_control_flow(f) {
            return evolution;
        }
        let loops = evolution.loops.clone();
        // Without loops, the few values that are asked about are read on demand.
        if loops.iter().len() > 0 {
            for block in blocks {
                evolution.read_block(f, block, loops.innermost(block));
            }
        }
        let mut heights = Map::<Block, usize>::default();
        for cycle in loops.iter().rev() {
            let height = *heights.entry(cycle.header()).or_default();
            if let Some(parent) = cycle.parent() {
                let parents = heights.entry(parent.header()).or_default();
                *parents = (*parents).max(height + 1);
            }
        }
        for cycle in loops
            .iter()
            .filter(|it| heights[&it.header()] < HEIGHT_LIMIT)
        {
            let counts = Counter {
                f,
                known: &evolution,
                cycle,
            }
            .count();
            evolution.counts.insert(cycle.header(), counts);
        }
        evolution
    }

    fn read_block(&mut self, f: &Function, block: Block, cycle: Option<Loop>) {
        let headed = cycle.filter(|cycle| cycle.header() == block);
        for inst in f.instructions_in(block) {
            let Some(bits) = read::bits_of(f, f.type_of(inst)) else {
                continue;
            };
            let mut plain = None;
            if let (Some(cycle), Opcode::Phi) = (headed, f.opcode(inst)) {
                let readings = [Reading::Plain, Reading::Signed, Reading::Unsigned];
                let found =
                    readings.map(|reading| Reader::new(f, self).recurrence(inst, cycle, reading));
                let [found, signed, unsigned] = found;
                self.values
                    .extend(signed.map(|it| ((inst, Reading::Signed), it)));
                self.values
                    .extend(unsigned.map(|it| ((inst, Reading::Unsigned), it)));
                plain = found;
            }
            let plain = plain.or_else(|| Reader::new(f, self).work_out(inst, Reading::Plain));
            let itself = || Expr::of_factor(Factor::Value(inst.into(), bits), bits);
            self.values
                .insert((inst, Reading::Plain), plain.unwrap_or_else(itself));
        }
    }

    /// Whether an edge between these reachable blocks would lead onward, and not round a cycle.
    fn comes_before(&self, first: Block, second: Block) -> bool {
        self.order[first.index()] < self.order[second.index()]
    }

    /// The expression of an integer or a pointer. One of which nothing is known stands for itself.
    pub fn of(&self, f: &Function, value: impl Into<Value>) -> Option<Expr> {
        let value = value.into();
        let block = value.as_inst().map_or(f.entry(), |inst| f.block_of(inst));
        Reader::new(f, self).read(value, block, Reading::Plain)
    }

    /// A value as a recurrence of the loop with this header. One that is invariant has a step of
    /// zero.
    pub fn recurrence(
        &self,
        f: &Function,
        value: impl Into<Value>,
        header: Block,
    ) -> Option<Recurrence> {
        let cycle = self
            .loops
            .innermost(header)
            .filter(|it| it.header() == header)?;
        Recurrence::of(f, cycle, &self.of(f, value)?)
    }

    /// How many back edges the loop takes, read as unsigned, if it is left along an edge. One that
    /// is left in another way, as by `exit`, has taken no more.
    pub fn backedge_count(&self, header: Block) -> Option<&Expr> {
        self.counts.get(&header)?.whole.exact.as_ref()
    }

    /// How often the header runs, which is one more than that, if it is a constant.
    pub fn trip_count(&self, header: Block) -> Option<u64> {
        self.backedge_count(header)?.as_unsigned()?.checked_add(1)
    }

    /// A number of runs of the header that is never passed.
    pub fn greatest_trip_count(&self, header: Block) -> Option<u64> {
        self.counts.get(&header)?.whole.greatest?.checked_add(1)
    }

    /// What a value is in the iteration that leaves the loop, in terms of what is there before the
    /// loop.
    pub fn exit_value(&self, f: &Function, value: impl Into<Value>, header: Block) -> Option<Expr> {
        let last = self
            .of(f, value)?
            .at_iteration(header, self.backedge_count(header)?);
        is_invariant(f, self.loops.innermost(header)?, &last).then_some(last)
    }
}

/// The lines on loops are those of `opt`.
fn print(evolution: &ScalarEvolution, f: &Function, context: &mut PassContext) {
    let function = f.display(f.as_global());
    writeln!(context, "Classifying expressions for: {function}");
    let has_counter = |expr: &Expr| expr.has(&|factor| matches!(factor, Factor::Iteration(_)));
    for (&(inst, reading), expr) in &evolution.values {
        if reading == Reading::Plain && has_counter(expr) {
            writeln!(context, "  {} = {}", f.display(inst), expr.display(f));
        }
    }
    writeln!(context, "Determining loop execution counts for: {function}");
    for header in evolution.loops.iter().map(Loop::header) {
        let name = f.display(header);
        match evolution.backedge_count(header) {
            Some(count) if count.as_number().is_some() => {
                writeln!(
                    context,
                    "Loop {name}: backedge-taken count is i{} {}",
                    count.bits(),
                    count.constant
                );
            }
            Some(count) => writeln!(
                context,
                "Loop {name}: backedge-taken count is {}",
                count.display(f)
            ),
            None => writeln!(context, "Loop {name}: Unpredictable backedge-taken count."),
        }
        if let Some(trips) = evolution.greatest_trip_count(header) {
            writeln!(
                context,
                "Loop {name}: constant max backedge-taken count is {}",
                trips - 1
            );
        }
    }
}
