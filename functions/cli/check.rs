//! `eks-vigil check`: judges saved output.

use std::path::PathBuf;

use anyhow::bail;
use eks_vigil_core::Invocation;
use eks_vigil_engine::report::staleness;

use crate::exit::Exit;
use crate::judging::{Judging, JudgingArgs};
use crate::selection::Selection;
use crate::{output, saved};

const EXAMPLES: &str = "\
Files are known by their content: JSON or YAML from `aws eks` and `kubectl get`, the text of `kubectl get nodes`, and
the snapshots of `scan --save`. Give each cluster a folder of its own. The report says what else to save.

Examples:
  aws eks describe-cluster --name prod | eks-vigil check -
  eks-vigil check prod/ staging/ --format html --output fleet.html";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    judging: JudgingArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let mut judging = Judging::new(args.judging, Invocation::default(), Selection::default())?;
    let mut saved = saved::read(&args.paths)?;
    if let Some(time) = saved.scanned_at {
        judging.default_now(time);
        if judging.now() == time {
            saved.remarks.push(format!("judging as of the scan, {time}; --now gives another time"));
        }
    }
    for (position, snapshot) in saved.snapshots.iter_mut().enumerate() {
        snapshot.stale = saved.scan_times.get(&position).and_then(|time| staleness(*time, judging.now()));
    }
    for remark in &saved.remarks {
        output::remark("note: ", remark);
    }
    if saved.snapshots.is_empty() && saved.errors.is_empty() && saved.has_unread_output {
        bail!("no cluster was found in what could be read; the notes above say what to save instead");
    }
    judging.finish(saved.snapshots.iter().map(|snapshot| judging.judge(snapshot)).collect(), Vec::new(), saved.errors)
}
