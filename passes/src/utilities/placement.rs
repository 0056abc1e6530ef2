//! Decides where one variable needs phis, and which definition reaches each use.
//!
//! The result is pruned SSA, but no liveness is computed, since that costs the whole live range for each variable.
//! Instead every block of the iterated dominance frontier is a candidate, and a candidate is kept when a use turns out
//! to see it. With a phi at every join that matters, a block sees the same definition along any path to it, so it is
//! enough to look along one: its path in a depth-first tree. That makes a look-up a binary search among the intervals
//! of the defining blocks, and the cost of a variable independent of the size of the function.
//!
//! Deep in a nest of loops the frontier is long, even for a variable that lives in a block or two. Once that has been
//! seen, liveness is tried first, for as long as it stays cheap. The result is the same either way.

use std::ops::Range;
use std::sync::Arc;

use irpipe_ir::analysis::{Cfg, DominanceFrontiers, DominatorTree};
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Result, Set, Type, Value};

use crate::{Analysis, Definition, PassContext};

/// How many joins make a frontier long, and how many edges a live range.
const SHORT: usize = 64;

/// Where the value of the variable comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// No definition comes before.
    Undefined,
    /// The last definition in this one of the defining blocks.
    Definition(usize),
    /// This one of [`Placement::phis`].
    Phi(usize),
}

/// One reachable edge into a phi's block.
pub(crate) struct Incoming {
    pub(crate) block: Block,
    pub(crate) origin: Origin,
    /// The last defining block on the path that was looked along, also where a phi lies in between.
    pub(crate) last_definition: Option<usize>,
}

/// The answer for one variable.
pub(crate) struct Placement {
    /// What the variable holds on entry to each of the using blocks.
    pub(crate) at_uses: Vec<Origin>,
    /// In the order in which their blocks are first mentioned, each with its part of `incoming`.
    pub(crate) phis: Vec<(Block, Range<usize>)>,
    pub(crate) incoming: Vec<Incoming>,
}

impl Placement {
    /// Gives the new, empty `phis` their entries, and returns the value on entry to each of the using blocks.
    #[track_caller]
    pub(crate) fn connect(
        &self,
        f: &mut FunctionEditor,
        tree: &DominatorTree,
        ty: Type,
        phis: &[Inst],
        definitions: &[Value],
    ) -> Result<Vec<Value>> {
        let undef = f.undef(ty);
        let poison = f.poison(ty);
        let value_of = |origin| match origin {
            Origin::Undefined => undef,
            Origin::Definition(index) => definitions[index],
            Origin::Phi(index) => phis[index].into(),
        };
        let mut entries = Vec::new();
        for (&phi, (block, edges)) in phis.iter().zip(&self.phis) {
            entries.clear();
            entries.extend(
                self.incoming[edges.clone()]
                    .iter()
                    .map(|edge| (value_of(edge.origin), edge.block)),
            );
            let sources = tree.cfg().predecessors(*block);
            if sources.len() > entries.len() {
                entries.extend(
                    sources
                        .filter(|&source| !tree.is_reachable(source))
                        .map(|source| (poison, source)),
                );
            }
            f.extend_incoming(phi, &entries)?;
        }
        Ok(self.at_uses.iter().copied().map(value_of).collect())
    }
}

/// A block that defines the variable, is a candidate for a phi, or both.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    definition: Option<usize>,
    is_join: bool,
    /// The number of its phi, once a use has seen that.
    phi: Option<usize>,
    /// The nearest site above it in the depth-first tree.
    outer: Option<usize>,
    last_definition: Option<usize>,
}

/// Places the variables of one function, whose CFG must not change meanwhile.
pub(crate) struct Placer {
    tree: Arc<DominatorTree>,
    frontiers: Arc<DominanceFrontiers>,
    has_long_frontiers: bool,
    walk: Arc<Walk>,
    sites: Vec<Site>,
    /// From each of these times on, up to the next, this is the innermost site.
    timeline: Vec<(u32, Option<usize>)>,
    /// The sites whose phi has been seen.
    kept: Vec<usize>,
}

impl Placer {
    pub(crate) fn new(f: &Function, context: &mut PassContext) -> Self {
        let walk = context.analysis(f);
        let tree = context.analysis(f);
        let frontiers = context.analysis(f);
        Self {
            walk,
            tree,
            frontiers,
            has_long_frontiers: false,
            sites: Vec::new(),
            timeline: Vec::new(),
            kept: Vec::new(),
        }
    }

    /// `definitions` holds no block twice. Nothing reaches an unreachable block, or comes from one.
    pub(crate) fn place(&mut self, definitions: &[Block], uses: &[Block]) -> Placement {
        self.find_sites(definitions, uses);
        let joins = self.sites.iter().filter(|site| site.is_join).count();
        let mut placement = Placement {
            at_uses: Vec::new(),
            phis: Vec::with_capacity(joins),
            incoming: Vec::with_capacity(2 * joins),
        };
        placement
            .at_uses
            .extend(uses.iter().map(|&block| self.at_entry(block)));
        while let Some(&site) = self.kept.get(placement.phis.len()) {
            let block = self.sites[site].block;
            let start = placement.incoming.len();
            for edge in self.walk.arrivals[block.index()].clone() {
                let source = self.walk.sources[edge as usize];
                let site = self.site_at(source);
                let last_definition = site.and_then(|site| self.sites[site].last_definition);
                placement.incoming.push(Incoming {
                    block: source,
                    origin: self.at_exit(site),
                    last_definition,
                });
            }
            placement
                .phis
                .push((block, start..placement.incoming.len()));
        }

        // The phis were numbered as they were found.
        placement
            .phis
            .sort_unstable_by_key(|&(block, _)| self.walk.mentions[block.index()]);
        let number_of = |site: usize| {
            let position = self.walk.mentions[self.sites[site].block.index()];
            placement
                .phis
                .partition_point(|&(block, _)| self.walk.mentions[block.index()] < position)
        };
        for origin in placement
            .at_uses
            .iter_mut()
            .chain(placement.incoming.iter_mut().map(|edge| &mut edge.origin))
        {
            if let Origin::Phi(found) = origin {
                *found = number_of(self.kept[*found]);
            }
        }
        placement
    }

    /// The blocks on the path that is looked along, from a reachable block back to the entry.
    pub(crate) fn path_back_from(&self, block: Block) -> impl Iterator<Item = Block> {
        let first_arrival = |block: &Block| self.walk.arrivals[block.index()].clone().next();
        std::iter::successors(Some(block), move |block| {
            Some(self.walk.sources[first_arrival(block)? as usize])
        })
    }

    /// The joins that need a phi, if the variable is live along only a few edges.
    fn live_joins(&self, definitions: &[Block], uses: &[Block]) -> Option<Vec<Block>> {
        (definitions.len() + uses.len() <= SHORT).then_some(())?;
        let mut live = Set::from_iter(uses.iter().copied());
        let mut next = 0;
        let mut edges = Vec::new();
        while let Some(&block) = live.get_index(next) {
            next += 1;
            for source in self.tree.cfg().predecessors(block) {
                (edges.len() < SHORT).then(|| edges.push((source, block)))?;
                live.extend(Some(source).filter(|source| !definitions.contains(source)));
            }
        }
        edges.retain(|&(source, _)| self.tree.is_reachable(source));
        let mut joins = Set::default();
        let mut pending = definitions.to_vec();
        while let Some(site) = pending.pop() {
            let ends_dominance = |&&(source, join): &&(Block, Block)| {
                self.tree.dominates(site, source)
                    && (site == join || !self.tree.dominates(site, join))
            };
            pending.extend(
                edges
                    .iter()
                    .filter(ends_dominance)
                    .map(|edge| edge.1)
                    .filter(|&join| joins.insert(join)),
            );
        }
        Some(joins.into_iter().collect())
    }

    fn find_sites(&mut self, definitions: &[Block], uses: &[Block]) {
        let live_joins = self
            .has_long_frontiers
            .then(|| self.live_joins(definitions, uses))
            .flatten();
        let Self {
            walk,
            sites,
            timeline,
            kept,
            ..
        } = self;
        let site = |block, definition: Option<usize>| Site {
            block,
            definition,
            is_join: definition.is_none(),
            phi: None,
            outer: None,
            last_definition: None,
        };
        kept.clear();
        sites.clear();
        sites.extend(
            (0..)
                .zip(definitions)
                .map(|(index, &block)| site(block, Some(index))),
        );
        sites.retain(|site| !walk.interval(site.block).is_empty());
        match live_joins {
            Some(joins) => sites.extend(joins.into_iter().map(|block| site(block, None))),
            None => sites.extend(
                self.frontiers
                    .iterated(definitions.iter().copied())
                    .map(|block| site(block, None)),
            ),
        }
        self.has_long_frontiers |= sites.len() > definitions.len() + SHORT;
        sites.sort_unstable_by_key(|site| (walk.interval(site.block).start, site.is_join));
        sites.dedup_by(|join, first| {
            first.is_join |= join.block == first.block;
            join.block == first.block
        });

        timeline.clear();
        let mut open: Option<usize> = None;
        for index in 0..=sites.len() {
            let now = sites
                .get(index)
                .map_or(u32::MAX, |site| walk.interval(site.block).start);
            while let Some(site) = open
                .map(|open| sites[open])
                .filter(|site| walk.interval(site.block).end <= now)
            {
                open = site.outer;
                timeline.push((walk.interval(site.block).end, open));
            }
            let inherited = open.and_then(|open| sites[open].last_definition);
            if let Some(site) = sites.get_mut(index) {
                site.outer = open.replace(index);
                site.last_definition = site.definition.or(inherited);
                timeline.push((now, open));
            }
        }
    }

    /// The block's own site, or else the nearest above it.
    fn site_at(&self, block: Block) -> Option<usize> {
        let time = self.walk.interval(block).start;
        self.timeline[..self.timeline.partition_point(|&(from, _)| from <= time)]
            .last()?
            .1
    }

    fn at_entry(&mut self, block: Block) -> Origin {
        match self.site_at(block) {
            Some(own) if self.sites[own].block == block && self.sites[own].is_join => {
                self.keep_phi(own)
            }
            Some(own) if self.sites[own].block == block => self.at_exit(self.sites[own].outer),
            above => self.at_exit(above),
        }
    }

    fn at_exit(&mut self, site: Option<usize>) -> Origin {
        let Some(site) = site else {
            return Origin::Undefined;
        };
        self.sites[site]
            .definition
            .map_or_else(|| self.keep_phi(site), Origin::Definition)
    }

    fn keep_phi(&mut self, site: usize) -> Origin {
        Origin::Phi(*self.sites[site].phi.get_or_insert_with(|| {
            self.kept.push(site);
            self.kept.len() - 1
        }))
    }
}

/// A depth-first walk of the CFG, in the order of LLVM's renaming. That order shows in the result: it is the order of a
/// phi's entries, and it picks the stores whose source locations the phi gets.
struct Walk {
    /// For each block, the times of itself and of all below it. Time starts at 1; an unreachable block has `0..0`.
    intervals: Vec<Range<u32>>,
    /// For each block, its part of `sources`: where its reachable edges come from, in the order they were taken.
    arrivals: Vec<Range<u32>>,
    sources: Vec<Block>,
    /// For each block, its turn as labels and branches mention them. LLVM numbers blocks so as it reads them,
    /// and the phis of a variable are named in that order.
    mentions: Vec<u32>,
}

impl Analysis for Walk {
    const DEFINITION: Definition<Self> =
        Definition::new(|f, _| Self::new(f, f.dominator_tree().cfg())).depends_only_on_cfg(true);
}

impl Walk {
    fn new(f: &Function, cfg: &Cfg) -> Self {
        enum Step {
            Edge(Block, Block),
            Leave(Block),
        }

        let unset = vec![0..0; f.block_capacity()];
        let mut walk = Self {
            intervals: unset.clone(),
            arrivals: unset,
            sources: Vec::with_capacity(2 * f.block_capacity()),
            mentions: first_mentions(f, cfg),
        };
        for block in f.blocks() {
            let start = walk.sources.len() as u32;
            walk.arrivals[block.index()] = start..start;
            walk.sources.extend(cfg.predecessors(block));
        }

        let mut steps = Vec::with_capacity(64);
        let mut time = 1;
        let mut entering = f.blocks().next();
        // Parallel edges are taken together, at the place of the last of them.
        let mut last_edge = vec![0; f.block_capacity()];
        let mut edges = Vec::new();
        loop {
            if let Some(block) = entering.take() {
                walk.intervals[block.index()].start = time;
                time += 1;
                edges.extend(cfg.successors(block));
                if edges.len() > 2 {
                    (0..)
                        .zip(&edges)
                        .for_each(|(edge, target)| last_edge[target.index()] = edge);
                    edges.sort_unstable_by_key(|target| last_edge[target.index()]);
                }
                steps.push(Step::Leave(block));
                steps.extend(
                    edges
                        .drain(..)
                        .rev()
                        .map(|target| Step::Edge(block, target)),
                );
            }
            match steps.pop() {
                None => return walk,
                Some(Step::Leave(block)) => walk.intervals[block.index()].end = time,
                Some(Step::Edge(source, target)) => {
                    let arrivals = &mut walk.arrivals[target.index()];
                    walk.sources[arrivals.end as usize] = source;
                    arrivals.end += 1;
                    entering = (walk.interval(target).start == 0).then_some(target);
                }
            }
        }
    }

    fn interval(&self, block: Block) -> Range<u32> {
        self.intervals[block.index()].clone()
    }
}

fn first_mentions(f: &Function, cfg: &Cfg) -> Vec<u32> {
    let mut mentions = vec![0; f.block_capacity()];
    let mut count = 0;
    for block in f.blocks() {
        for mentioned in [block].into_iter().chain(cfg.successors(block)) {
            if mentions[mentioned.index()] == 0 {
                count += 1;
                mentions[mentioned.index()] = count;
            }
        }
    }
    mentions
}
