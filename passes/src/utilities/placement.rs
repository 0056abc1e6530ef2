//! Decides where one variable needs phis, and which definition reaches each use.
//!
//! ```text
//! entry:  x = 1                      entry:
//!         br %c, %then, %join                br %c, %then, %join
//! then:   x = 2                      then:
//! join:   use x                      join:   %x = phi [ 1, %entry ], [ 2, %then ]
//! ```
//!
//! A variable may need a phi in each block of the *iterated dominance frontier* of the blocks that
//! define it (Cytron et al., "Efficiently computing static single assignment form and the control
//! dependence graph", 1991). The textbook then prunes those by liveness, and renames in one walk
//! over the whole function. Both cost as much as the function, for each variable. This file gets
//! the same result at a cost that depends only on the variable:
//!
//! 1. The defining blocks and the blocks of their frontier are the variable's *sites*.
//! 2. With a phi at every join that matters, a block sees the same definition along any path to it.
//!    So it is enough to look along one: its path in a depth-first tree. The definition is that of
//!    the nearest site on that path.
//! 3. Each block covers an interval of the tree's preorder, so finding the nearest site is a binary
//!    search.
//! 4. A phi is kept only once a use, or another kept phi, turns out to see it. That is the pruning.
//!
//! Deep in a nest of loops the frontier is long, even for a variable that lives in a block or two.
//! Once that has been seen, liveness is tried first, for as long as it stays cheap. The result is
//! the same either way.

use std::ops::Range;
use std::sync::Arc;

use irpipe_ir::analysis::{DominanceFrontiers, DominatorTree};
use irpipe_ir::{Block, Function, FunctionEditor, Inst, Result, Set, Type, Value};

use super::depth_first::DepthFirstTree;
use crate::PassContext;

/// How many joins make a frontier long, and how many edges a live range.
const SHORT: usize = 64;

/// Where the value of the variable comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// No definition comes before.
    Undefined,
    /// The last definition in this one of the defining blocks.
    Definition(usize),
    /// This one of [`Placement::phis`].
    Phi(usize),
}

/// One reachable edge into a phi's block.
pub(super) struct Incoming {
    pub(super) block: Block,
    pub(super) origin: Origin,
    /// The last defining block on the path that was looked along, also where a phi lies in between.
    pub(super) last_definition: Option<usize>,
}

/// A phi that the variable needs.
pub(super) struct PlacedPhi {
    pub(super) block: Block,
    /// Its part of [`Placement::incoming`].
    edges: Range<usize>,
}

/// The answer for one variable.
pub(super) struct Placement {
    /// What the variable holds on entry to each of the using blocks.
    pub(super) at_uses: Vec<Origin>,
    /// In the order in which their blocks are first mentioned.
    pub(super) phis: Vec<PlacedPhi>,
    incoming: Vec<Incoming>,
}

impl Placement {
    pub(super) fn incoming(&self, phi: &PlacedPhi) -> &[Incoming] {
        &self.incoming[phi.edges.clone()]
    }

    /// Gives the new, empty `phis` their entries, and returns the value on entry to each of the
    /// using blocks.
    #[track_caller]
    pub(super) fn connect(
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
        for (&phi, placed) in phis.iter().zip(&self.phis) {
            entries.clear();
            entries.extend(
                self.incoming(placed)
                    .iter()
                    .map(|edge| (value_of(edge.origin), edge.block)),
            );
            let sources = tree.cfg().predecessors(placed.block);
            if sources.len() > entries.len() {
                let unreachable = sources.filter(|&source| !tree.is_reachable(source));
                entries.extend(unreachable.map(|source| (poison, source)));
            }
            f.extend_incoming(phi, &entries)?;
        }
        Ok(self.at_uses.iter().copied().map(value_of).collect())
    }
}

/// An index into [`Placer::sites`].
#[derive(Clone, Copy)]
struct SiteId(usize);

/// A block that defines the variable, is a candidate for a phi, or both.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    /// Which of the defining blocks it is.
    definition: Option<usize>,
    is_join: bool,
    /// The number of its phi, once a use has seen that.
    phi: Option<usize>,
    /// The nearest site above it in the depth-first tree.
    outer: Option<SiteId>,
    /// Its own definition, or else the nearest above it.
    last_definition: Option<usize>,
}

impl Site {
    fn new(block: Block, definition: Option<usize>) -> Self {
        Self {
            block,
            definition,
            is_join: definition.is_none(),
            phi: None,
            outer: None,
            last_definition: None,
        }
    }
}

/// From this time of the preorder on, up to the next change, this is the nearest site.
struct SiteChange {
    time: u32,
    nearest: Option<SiteId>,
}

/// Places the variables of one function, whose CFG must not change meanwhile.
pub(super) struct Placer {
    tree: Arc<DominatorTree>,
    frontiers: Arc<DominanceFrontiers>,
    has_long_frontiers: bool,
    depth_first: Arc<DepthFirstTree>,
    /// The sites of the current variable, in preorder. This and the next two are kept only for
    /// their memory.
    sites: Vec<Site>,
    timeline: Vec<SiteChange>,
    /// The sites whose phi has been seen, in the order of that.
    kept: Vec<SiteId>,
}

impl Placer {
    pub(super) fn new(f: &Function, context: &mut PassContext) -> Self {
        Self {
            depth_first: context.analysis(f),
            tree: context.analysis(f),
            frontiers: context.analysis(f),
            has_long_frontiers: false,
            sites: Vec::new(),
            timeline: Vec::new(),
            kept: Vec::new(),
        }
    }

    /// `definitions` holds no block twice. Nothing reaches an unreachable block, or comes from one.
    pub(super) fn place(&mut self, definitions: &[Block], uses: &[Block]) -> Placement {
        self.find_sites(definitions, uses);
        self.build_timeline();
        self.kept.clear();

        let joins = self.sites.iter().filter(|site| site.is_join).count();
        let mut placement = Placement {
            at_uses: uses.iter().map(|&block| self.at_entry(block)).collect(),
            phis: Vec::with_capacity(joins),
            incoming: Vec::with_capacity(2 * joins),
        };
        // Looking up the entries of one phi may keep further ones.
        let depth_first = self.depth_first.clone();
        while let Some(&SiteId(site)) = self.kept.get(placement.phis.len()) {
            let block = self.sites[site].block;
            let start = placement.incoming.len();
            for &source in depth_first.sources(block) {
                let site = self.nearest_site(source);
                let last_definition =
                    site.and_then(|SiteId(site)| self.sites[site].last_definition);
                placement.incoming.push(Incoming {
                    block: source,
                    origin: self.at_exit(site),
                    last_definition,
                });
            }
            placement.phis.push(PlacedPhi {
                block,
                edges: start..placement.incoming.len(),
            });
        }
        self.renumber(&mut placement);
        placement
    }

    /// The phis were numbered as they were found. This puts them in the order in which LLVM names
    /// them.
    fn renumber(&self, placement: &mut Placement) {
        let rank = |block| self.depth_first.first_mention(block);
        placement.phis.sort_unstable_by_key(|phi| rank(phi.block));
        let at_edges = placement.incoming.iter_mut().map(|edge| &mut edge.origin);
        for origin in placement.at_uses.iter_mut().chain(at_edges) {
            if let Origin::Phi(number) = origin {
                let SiteId(site) = self.kept[*number];
                let wanted = rank(self.sites[site].block);
                *number = placement
                    .phis
                    .partition_point(|phi| rank(phi.block) < wanted);
            }
        }
    }

    /// The blocks on the path that is looked along, from a reachable block back to the entry.
    pub(super) fn path_back_from(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(Some(block), |&block| {
            self.depth_first.sources(block).first().copied()
        })
    }

    /// The edges along which the variable is live, if there are only a few.
    fn live_edges(&self, definitions: &[Block], uses: &[Block]) -> Option<Vec<(Block, Block)>> {
        if definitions.len() + uses.len() > SHORT {
            return None;
        }
        let mut live_in = Set::from_iter(uses.iter().copied());
        let mut edges = Vec::new();
        let mut next = 0;
        while let Some(&block) = live_in.get_index(next) {
            next += 1;
            for source in self.tree.cfg().predecessors(block) {
                if edges.len() == SHORT {
                    return None;
                }
                edges.push((source, block));
                if !definitions.contains(&source) {
                    live_in.insert(source);
                }
            }
        }
        edges.retain(|&(source, _)| self.tree.is_reachable(source));
        Some(edges)
    }

    /// The part of the iterated frontier that lies at the end of these edges.
    fn joins_along(&self, edges: &[(Block, Block)], definitions: &[Block]) -> Set<Block> {
        let mut joins = Set::default();
        let mut pending = definitions.to_vec();
        while let Some(site) = pending.pop() {
            for &(source, join) in edges {
                let ends_dominance = self.tree.dominates(site, source)
                    && (site == join || !self.tree.dominates(site, join));
                if ends_dominance && joins.insert(join) {
                    pending.push(join);
                }
            }
        }
        joins
    }

    /// Lists the variable's sites in preorder, each block once.
    fn find_sites(&mut self, definitions: &[Block], uses: &[Block]) {
        let live_edges = self
            .has_long_frontiers
            .then(|| self.live_edges(definitions, uses))
            .flatten();
        let live_joins = live_edges.map(|edges| self.joins_along(&edges, definitions));

        let Self {
            depth_first, sites, ..
        } = self;
        let join = |block| Site::new(block, None);
        sites.clear();
        sites.extend(
            definitions
                .iter()
                .enumerate()
                .map(|(index, &block)| Site::new(block, Some(index))),
        );
        sites.retain(|site| !depth_first.interval(site.block).is_empty());
        match live_joins {
            Some(joins) => sites.extend(joins.into_iter().map(join)),
            None => sites.extend(
                self.frontiers
                    .iterated(definitions.iter().copied())
                    .map(join),
            ),
        }
        self.has_long_frontiers |= sites.len() > definitions.len() + SHORT;

        // A block that is both a definition and a join is listed twice, the definition first.
        sites.sort_unstable_by_key(|site| (depth_first.interval(site.block).start, site.is_join));
        sites.dedup_by(|second, first| {
            let is_same = second.block == first.block;
            first.is_join |= is_same;
            is_same
        });
    }

    /// Sweeps over the preorder, and notes the nearest site wherever a site's interval begins or
    /// ends.
    fn build_timeline(&mut self) {
        self.timeline.clear();
        let mut nearest = None;
        for index in 0..self.sites.len() {
            let time = self.depth_first.interval(self.sites[index].block).start;
            let outer = self.leave_sites(nearest, time);
            let inherited = outer.and_then(|SiteId(outer)| self.sites[outer].last_definition);
            let site = &mut self.sites[index];
            site.outer = outer;
            site.last_definition = site.definition.or(inherited);
            nearest = Some(SiteId(index));
            self.timeline.push(SiteChange { time, nearest });
        }
        self.leave_sites(nearest, u32::MAX);
    }

    /// Leaves `nearest`, and the sites round it, as far as their intervals end by `now`. Returns
    /// the first that goes on.
    fn leave_sites(&mut self, mut nearest: Option<SiteId>, now: u32) -> Option<SiteId> {
        while let Some(SiteId(site)) = nearest {
            let time = self.depth_first.interval(self.sites[site].block).end;
            if time > now {
                break;
            }
            nearest = self.sites[site].outer;
            self.timeline.push(SiteChange { time, nearest });
        }
        nearest
    }

    /// The block's own site, or else the nearest above it.
    fn nearest_site(&self, block: Block) -> Option<SiteId> {
        let time = self.depth_first.interval(block).start;
        let past = self.timeline.partition_point(|change| change.time <= time);
        self.timeline[..past].last()?.nearest
    }

    /// What the variable holds at the top of a block.
    fn at_entry(&mut self, block: Block) -> Origin {
        match self.nearest_site(block) {
            Some(own) if self.sites[own.0].block == block && self.sites[own.0].is_join => {
                self.keep_phi(own)
            }
            Some(own) if self.sites[own.0].block == block => self.at_exit(self.sites[own.0].outer),
            above => self.at_exit(above),
        }
    }

    /// What the variable holds at the end of a site.
    fn at_exit(&mut self, site: Option<SiteId>) -> Origin {
        let Some(site) = site else {
            return Origin::Undefined;
        };
        match self.sites[site.0].definition {
            Some(definition) => Origin::Definition(definition),
            None => self.keep_phi(site),
        }
    }

    fn keep_phi(&mut self, site: SiteId) -> Origin {
        let number = self.sites[site.0].phi.get_or_insert_with(|| {
            self.kept.push(site);
            self.kept.len() - 1
        });
        Origin::Phi(*number)
    }
}
