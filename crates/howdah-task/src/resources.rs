//! What a slot lends to its attempts for sorting.

use howdah_job::MemoryPool;
use howdah_sort::{SortContext, Workspace};

use crate::TaskContext;

/// The memory that an attempt sorts and merges in.
#[derive(Clone)]
pub struct SortResources {
    /// For map output that stays in memory; all of a tracker's slots share it.
    pub store: MemoryPool,
    /// The slot's own, kept between attempts.
    pub workspace: Workspace,
}

impl SortResources {
    pub(crate) fn for_attempt(&self, task: &TaskContext, buffer_cap: Option<usize>) -> SortContext {
        let shuffle = &task.settings().shuffle;
        SortContext {
            memory: task.memory(),
            store: self.store.clone(),
            workspace: self.workspace.clone(),
            spill_dir: task.job().localized.spill_dir(task.attempt()),
            progress: task.progress().clone(),
            buffer_cap,
            spill_fraction: shuffle.spill_fraction,
            merge_factor: shuffle.merge_factor,
            codec: task.settings().output.map_output_codec,
        }
    }
}
