//! Registers the analyses of control flow, and prints them as `opt` does.

use irpipe_ir::analysis::{Cfg, DominanceFrontiers, DominatorTree, Loop, Loops, PostDominatorTree};
use irpipe_ir::{Block, Function, Map};

use crate::{PassContext, analysis};

analysis!(
    "cfg",
    "The edges between blocks",
    Cfg,
    |f, _| Cfg::new(f),
    depends_only_on_cfg = true,
    verify = PartialEq::eq,
);
analysis!(
    "domtree",
    "The dominator tree",
    DominatorTree,
    |f, _| f.dominator_tree().clone(),
    depends_only_on_cfg = true,
    verify = PartialEq::eq,
    print = print_dominators,
);
analysis!(
    "postdomtree",
    "The post-dominator tree",
    PostDominatorTree,
    |f, context| PostDominatorTree::new(&context.analysis(f)),
    depends_only_on_cfg = true,
    verify = PartialEq::eq,
    print = print_post_dominators,
);
analysis!(
    "domfrontier",
    "The dominance frontier of each block",
    DominanceFrontiers,
    |f, context| DominanceFrontiers::new(&context.analysis(f)),
    depends_only_on_cfg = true,
    print = print_frontiers,
);
analysis!(
    "loops",
    "The natural loops",
    Loops,
    |f, context| Loops::new(&context.analysis(f)),
    depends_only_on_cfg = true,
    verify = PartialEq::eq,
    print = print_loops,
);

/// Indentation stops here, or a long chain of blocks would print a quadratic number of spaces. Each
/// line has its depth.
const INDENT_LIMIT: usize = 1000;

fn print_dominators(tree: &DominatorTree, f: &Function, context: &mut PassContext) {
    let nodes = tree
        .preorder()
        .map(|block| (tree.depth(block), f.display(block)));
    print_tree("", nodes, [f.entry()].into_iter(), f, context);
}

fn print_post_dominators(tree: &PostDominatorTree, f: &Function, context: &mut PassContext) {
    let nodes = tree
        .preorder()
        .map(|block| (tree.depth(block) + 1, f.display(block)));
    print_tree(
        "Post",
        [(0, " <<exit node>>".to_owned())].into_iter().chain(nodes),
        tree.exits(),
        f,
        context,
    );
}

fn print_tree(
    prefix: &str,
    nodes: impl Iterator<Item = (usize, String)>,
    roots: impl Iterator<Item = Block>,
    f: &Function,
    context: &mut PassContext,
) {
    writeln!(context, "{prefix}DominatorTree for function: {}", f.name());
    writeln!(context, "{:=<29}{:-<32}", "", "");
    writeln!(
        context,
        "Inorder {prefix}Dominator Tree: DFSNumbers invalid: 0 slow queries."
    );
    for (depth, name) in nodes {
        // The pair is what `opt` shows for numbers that it has not computed. Scripts match on it.
        let indent = INDENT_LIMIT.min(2 * depth + 2);
        writeln!(
            context,
            "{:indent$}[{}] {name} {{{none},{none}}} [{depth}]",
            "",
            depth + 1,
            none = u32::MAX
        );
    }
    writeln!(
        context,
        "Roots: {}",
        roots.map(|root| f.display(root) + " ").collect::<String>()
    );
}

fn print_frontiers(frontiers: &DominanceFrontiers, f: &Function, context: &mut PassContext) {
    let tree = context.analysis::<DominatorTree>(f);
    writeln!(context, "DominanceFrontier for function: {}", f.name());
    for block in f.blocks().filter(|&block| tree.is_reachable(block)) {
        let members: String = frontiers
            .of(block)
            .map(|member| format!(" {}", f.display(member)))
            .collect();
        writeln!(
            context,
            "  DomFrontier for BB {} is:\t{members}",
            f.display(block)
        );
    }
}

fn print_loops(loops: &Loops, f: &Function, context: &mut PassContext) {
    let order: Map<Block, usize> = context
        .analysis::<Cfg>(f)
        .reverse_postorder()
        .into_iter()
        .zip(0..)
        .collect();
    let mut inside: Map<Option<Block>, Vec<Loop>> = Map::default();
    for found in order.keys().filter_map(|&block| {
        loops
            .innermost(block)
            .filter(|found| found.header() == block)
    }) {
        inside
            .entry(found.parent().map(Loop::header))
            .or_default()
            .push(found);
    }
    writeln!(context, "Loop info for function '{}':", f.name());
    // `opt` lists the outermost loops last first, and inner ones in order.
    let mut pending = inside.swap_remove(&None).unwrap_or_default();
    while let Some(found) = pending.pop() {
        let mut blocks: Vec<Block> = found.blocks().collect();
        blocks.sort_unstable_by_key(|block| order[block]);
        let describe = |&block: &Block| {
            let roles = [
                (block == found.header(), "<header>"),
                (found.is_latch(block), "<latch>"),
                (found.is_exiting(block), "<exiting>"),
            ];
            roles
                .iter()
                .filter(|role| role.0)
                .fold(f.display(block), |text, role| text + role.1)
        };
        let depth = found.depth();
        let blocks = blocks.iter().map(describe).collect::<Vec<_>>().join(",");
        writeln!(
            context,
            "{:indent$}Loop at depth {depth} containing: {blocks}",
            "",
            indent = INDENT_LIMIT.min(4 * depth - 4)
        );
        pending.extend(
            inside
                .swap_remove(&Some(found.header()))
                .into_iter()
                .flatten()
                .rev(),
        );
    }
}
