//! Facts about a function's control flow: its graph, dominators, frontiers and loops.
//!
//! Each is a snapshot that borrows nothing, and holds while
//! [`Function::cfg_revision`](crate::Function::cfg_revision) stays the same. Each takes near-linear
//! time on any function, also one that is not valid.
//!
//! ```
//! use irpipe::Module;
//! use irpipe::analysis::{Cfg, DominatorTree, Loops};
//!
//! let module: Module = "
//!     define void @spin(i1 %again) {
//!     entry:
//!       br label %body
//!     body:
//!       br i1 %again, label %body, label %done
//!     done:
//!       ret void
//!     }".parse()?;
//! let f = module.functions().next().unwrap();
//! let [_, body, done] = f.blocks().collect::<Vec<_>>()[..] else { unreachable!() };
//! let tree = DominatorTree::new(&Cfg::new(&f));
//! assert_eq!(tree.immediate_dominator(done), Some(body));
//! assert_eq!(Loops::new(&tree).innermost(body).map(|found| found.header()), Some(body));
//! # Ok::<(), irpipe::Diagnostic>(())
//! ```

mod cfg;
mod dominance;
mod graph;
mod loops;

pub use cfg::Cfg;
pub use dominance::{DominanceFrontiers, DominatorTree, PostDominatorTree};
pub use loops::{Loop, Loops};
