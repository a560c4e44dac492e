//! `scan --wait`: whether to look again, and the line that says what is left.

use std::time::Duration;

use eks_vigil_core::{Assessment, CompletionState, Minor, ReportError, rules, text};
use tokio::time::{Instant, sleep};

use crate::output;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Wait {
    started: Instant,
    limit: Duration,
    pause: Duration,
}

impl Wait {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { started: Instant::now(), limit, pause: FIRST_PAUSE }
    }

    /// Pauses and gives true, unless the time is up or another look could change nothing.
    pub(crate) async fn goes_on(&mut self, clusters: &[Assessment], errors: &[ReportError]) -> bool {
        if let Some(cluster) = clusters.iter().find(|cluster| has_failed(cluster)) {
            output::remark(
                "",
                &format!("{}: an update has failed and none is running, so the wait ends", cluster.name),
            );
            return false;
        }
        let pending: Vec<_> =
            clusters.iter().filter_map(pending).chain(errors.iter().map(ToString::to_string)).collect();
        let time_left = self.limit.saturating_sub(self.started.elapsed());
        if pending.is_empty() || time_left.is_zero() {
            return false;
        }
        let seconds = self.started.elapsed().as_secs();
        output::remark(&format!("[{:02}:{:02}] ", seconds / 60, seconds % 60), &text::some_of(pending, 3));
        sleep(self.pause.min(time_left)).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        true
    }
}

fn pending(cluster: &Assessment) -> Option<String> {
    let upgrade = cluster.upgrade.as_ref()?;
    let may_change = match upgrade.state {
        CompletionState::Complete => false,
        CompletionState::Incomplete => true,
        // A source that is switched off, or an image by digest, will never tell.
        CompletionState::Unknown => upgrade.reservations.may_pass(),
    };
    may_change.then(|| {
        let left = format!("{}: the upgrade to {} {}", cluster.name, upgrade.target, upgrade.describe());
        let holders = cluster.results.iter().filter_map(|result| result.held_by.clone()).take(1);
        [left].into_iter().chain(nodes_moved(cluster, upgrade.target)).chain(holders).collect::<Vec<_>>().join(". ")
    })
}

fn nodes_moved(cluster: &Assessment, target: Minor) -> Option<String> {
    let all: usize = cluster.pools.iter().map(|pool| pool.nodes).sum();
    let moved: usize = cluster.pools.iter().filter_map(|pool| pool.versions.get(&target.to_string())).sum();
    (all > 0).then(|| format!("{moved} of {} moved", text::count(all, "node")))
}

/// Nothing will change until someone acts.
fn has_failed(cluster: &Assessment) -> bool {
    let mut remaining = cluster.upgrade.iter().flat_map(|upgrade| &upgrade.remaining);
    remaining.any(|it| it.rule == rules::UPDATE_FAILED) && !cluster.progress.is_updating()
}
