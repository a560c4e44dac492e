//! eksup, an upgrade checker that takes one cluster per run.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use eks_vigil_testbed::{Cluster, Gate, KubeApi, clean_command};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::measure::{self, Measurement, median};
use crate::rig::Rig;

const AT_ONCE: usize = 8;

pub fn is_installed() -> bool {
    clean_command("eksup").arg("--version").output().is_ok_and(|output| output.status.success())
}

/// `None` when eksup is not on `PATH`. The peak memory is that of its largest process.
pub fn analyze(rig: &Rig, clusters: &[Cluster], runs: u8) -> Option<Measurement> {
    if !is_installed() {
        return None;
    }
    // It lists more kinds than the shipped role allows.
    let kubeconfig = rig.kube.kubeconfig("peer", KubeApi::ADMIN_TOKEN);
    let kubernetes_bytes = (clusters.len() == 1).then(|| kubernetes_bytes(rig, clusters, &kubeconfig));
    Some(Measurement { kubernetes_bytes, ..median(runs, || analyze_all(rig, clusters, &kubeconfig)) })
}

/// An untimed run through a relay that counts.
fn kubernetes_bytes(rig: &Rig, clusters: &[Cluster], kubeconfig: &Path) -> usize {
    let (gate, relayed) = (Gate::before(rig.kube.address()), NamedTempFile::new().expect("create a file"));
    let direct = fs::read_to_string(kubeconfig).expect("read the kubeconfig");
    fs::write(&relayed, direct.replace(&rig.kube.address().to_string(), &gate.address().to_string()))
        .expect("write a kubeconfig");
    analyze_all(rig, clusters, relayed.path());
    gate.bytes_returned()
}

fn analyze_all(rig: &Rig, clusters: &[Cluster], kubeconfig: &Path) -> Measurement {
    rig.eks.replace_all(clusters.to_vec());
    rig.eks.take_calls();
    let analyze = |cluster: &Cluster| {
        let arguments = ["analyze", "--cluster", &cluster.name, "--region", &cluster.region, "--format", "json"];
        let (measurement, output) =
            measure::process(&rig.eks, "eksup", |eksup| eksup.args(arguments).env("KUBECONFIG", kubeconfig));
        let reported = output.status.success() && serde_json::from_slice::<Value>(&output.stdout).is_ok();
        assert!(reported, "eksup gave no report: {output:?}");
        measurement
    };

    let (waiting, started) = (Mutex::new(clusters.iter()), Instant::now());
    let next = || waiting.lock().expect("eksup failed").next();
    let each: Vec<_> = std::thread::scope(|scope| {
        let workers = [(); AT_ONCE].map(|()| scope.spawn(|| Vec::from_iter(std::iter::from_fn(next).map(analyze))));
        workers.into_iter().flat_map(|worker| worker.join().expect("eksup failed")).collect()
    });
    Measurement {
        time: started.elapsed(),
        cpu: each.iter().map(|run| run.cpu).sum(),
        peak_kib: each.iter().map(|run| run.peak_kib).max().unwrap_or_default(),
        calls: rig.eks.take_calls(),
        kubernetes_bytes: None,
    }
}
