//! The daemon's two recurring jobs. They run separately, because the check for silence would mistake a long deletion
//! for an outage.

mod deletion;
mod silence;

use std::sync::Arc;

pub use self::deletion::keep_deleting_old_runs;
pub use self::silence::watch_for_silent_runs;
use crate::store::Store;

/// Runs `work` on a thread that may block. A panic there ends the job that called this.
async fn run_blocking<T: Send + 'static>(store: &Arc<Store>, work: impl FnOnce(&Store) -> T + Send + 'static) -> T {
    let store = store.clone();
    let task = tokio::task::spawn_blocking(move || work(&store));
    task.await.expect("upkeep's work does not panic")
}
