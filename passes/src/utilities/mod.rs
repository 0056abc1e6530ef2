//! The larger edits that passes share: into SSA form, out of it, and what may be deleted.

mod debug;
pub(crate) mod demote;
pub(crate) mod placement;
pub(crate) mod points;
pub(crate) mod promote;
mod salvage;
mod ssa_updater;
mod trivial_phis;

pub use crate::analysis::effects::{has_side_effects, is_trivially_dead};
pub use demote::{demote_phis, demote_value};
pub use promote::{is_promotable, promote_allocas};
pub use salvage::salvage_debug_info;
pub use ssa_updater::SsaUpdater;
