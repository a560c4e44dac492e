//! The benchmark. `scripts/bench` builds and runs it, and docs/performance.md has its method and figures.

mod clusters;
mod cost;
mod floor;
mod functions;
mod groups;
mod measure;
mod neglected;
mod neighbour;
mod paging;
mod peer;
mod report;
mod results;
mod rig;
mod size;
mod sweep;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use results::Results;
use rig::Rig;

/// Measures the built binaries against the EKS stand-in and a real API server.
///
/// Exits 1 when a target is missed or a row fails, as it does on an incomplete report.
#[derive(Parser)]
struct Settings {
    /// All of them by default
    rows: Vec<Row>,
    /// The folder with eks-vigil and the functions [default: this program's]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// To AWS and to the API server
    #[arg(long, value_name = "MS", default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..))]
    round_trip: u64,
    /// How often a short measurement is taken. The run with the median time is reported
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Divide every size by 20 and judge no target, to try the benchmark itself
    #[arg(long)]
    small: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Row {
    /// One typical cluster, directly and through a relay
    One,
    /// 100 clusters, and the catalogue calls
    Fleet,
    /// 1,000 clusters
    LargeFleet,
    /// A new check function's first batch
    ColdStart,
    /// A month of 1,000 clusters, from the calls of a sweep and a report
    Cost,
    /// A sweep of 10,000 clusters in 500 accounts, from a fiftieth of it
    Sweep,
    /// The job that sends groups, with 1,000 and 10,000 clusters waiting on two routes
    Groups,
    /// The report function on 10,000 clusters, and its page in Chromium
    Report,
    /// One cluster with 100,000 nodes, and one with 12,000 critical findings
    Giants,
    /// Ten checks at once against a limit of 10 calls a second
    Throttled,
    /// 100 clusters turn critical while Slack is paused and a webhook hangs
    Paging,
    /// 20 endpoints that never answer
    Unreachable,
    /// 5,000 nodes with 50 images each, and then with 5,000 Deployments, 1,000 StatefulSets and 2,000 budgets
    Nodes,
}

impl Row {
    fn run(self, rig: &Rig, results: &mut Results) {
        match self {
            Self::One => clusters::one(rig, results),
            Self::Fleet => clusters::fleet(rig, results),
            Self::LargeFleet => clusters::large_fleet(rig, results),
            Self::ColdStart => functions::cold_start(rig, results),
            Self::Cost => cost::month(rig, results),
            Self::Sweep => sweep::run(rig, results),
            Self::Groups => groups::run(rig, results),
            Self::Giants => size::giants(rig, results),
            Self::Report => report::run(rig, results),
            Self::Throttled => neighbour::throttled(rig, results),
            Self::Paging => paging::run(rig, results),
            Self::Unreachable => neighbour::unreachable(rig, results),
            Self::Nodes => size::nodes(rig, results),
        }
    }
}

impl Settings {
    fn binaries(&self) -> PathBuf {
        let own_folder = || std::env::current_exe().expect("this program's path").with_file_name("");
        self.binaries.clone().unwrap_or_else(own_folder)
    }

    fn round_trip(&self) -> Duration {
        Duration::from_millis(self.round_trip)
    }

    fn scaled(&self, size: usize) -> usize {
        if self.small { (size / 20).max(2) } else { size }
    }
}

fn main() -> ExitCode {
    let settings = Settings::parse();
    let rows = if settings.rows.is_empty() { Row::value_variants() } else { &settings.rows };
    let mut results = Results::new(!settings.small);
    if !peer::is_installed() {
        eprintln!("eksup is not on PATH, so it is left out");
    }

    let mut shared = None;
    for row in rows {
        let started = Instant::now();
        let rig = shared.take().unwrap_or_else(|| Rig::start(&settings));
        match catch_unwind(AssertUnwindSafe(|| row.run(&rig, &mut results))) {
            // This one fills the API server, so the next row gets a new one.
            Ok(()) => shared = (!matches!(row, Row::Nodes)).then_some(rig),
            Err(_) => results.failed(&format!("{row:?}")),
        }
        eprintln!("{row:?} took {:.0?}", started.elapsed());
    }
    results.print();
    if results.all_met() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
