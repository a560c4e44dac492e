//! The servers that the rows share, and a scan whose report is checked.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::process::Command;

use eks_vigil_testbed::{
    Certificate, Cluster, Eks, Endpoint, KUBERNETES_USER, KubeApi, TlsFront, Wire, checkout, clean_command,
};
use serde_json::{Value, json};

use crate::Settings;
use crate::measure::{self, Measurement, median};

/// Between them these need the nodes, the workloads, the add-ons, the node groups and both catalogues.
const RULES_THAT_PASS: [&str; 5] =
    ["node-skew", "addon-drift", "addon-incompatible", "nodegroup-unhealthy", "support-ending"];

const CLUSTERS_PER_VPC: usize = 5;

/// Every cluster shares the one API server, which starts with a typical cluster's objects and the shipped RBAC.
pub struct Rig<'a> {
    pub settings: &'a Settings,
    pub eks: Eks,
    pub kube: KubeApi,
    pub certificate: Certificate,
    pub to_kube: Wire,
    pub to_eks: Remote,
    /// The same stand-in. Each service has a host of its own, so none can use another's connections.
    pub to_ec2: Remote,
    to_sts: Remote,
}

/// A plain server as AWS would offer it: behind TLS, and a round trip away.
pub struct Remote {
    pub wire: Wire,
    _tls: TlsFront,
}

impl Remote {
    pub fn new(server: SocketAddr, certificate: &Certificate, settings: &Settings) -> Self {
        let tls = certificate.front(server);
        Self { wire: Wire::before(tls.address(), settings.round_trip()), _tls: tls }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.wire.address())
    }
}

impl<'a> Rig<'a> {
    pub fn start(settings: &'a Settings) -> Self {
        let eks = Eks::start([]);
        let kube = KubeApi::start(&eks);
        kube.load(&Cluster::new("typical"));
        kube.apply_rbac(&checkout().join("infra/kubernetes/rbac.yaml"));
        kube.put([unqueued()]);
        let (certificate, to_kube) = (Certificate::generate(), Wire::before(kube.address(), settings.round_trip()));
        let [to_eks, to_ec2, to_sts] = [(); 3].map(|()| Remote::new(eks.address(), &certificate, settings));
        Self { settings, eks, kube, certificate, to_kube, to_eks, to_ec2, to_sts }
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.to_eks.url()),
            ("AWS_ENDPOINT_URL_EC2", self.to_ec2.url()),
            ("AWS_ENDPOINT_URL_STS", self.to_sts.url()),
            ("SSL_CERT_FILE", self.certificate.among_system_roots().display().to_string()),
        ]
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = clean_command(program);
        command.envs(self.environment());
        command
    }

    pub fn endpoint(&self) -> Endpoint {
        // The server's own certificate comes before its CA's, and two would look like a rotation.
        let chain = pem::parse_many(self.kube.endpoint().ca_pem).expect("PEM");
        Endpoint {
            url: format!("https://{}", self.to_kube.address()),
            ca_pem: pem::encode(chain.last().expect("a CA")),
        }
    }

    /// Adds the AWS calls and the Kubernetes traffic of `work` to what it measured itself.
    pub fn watch(&self, work: impl FnOnce() -> Measurement) -> Measurement {
        self.eks.take_calls();
        self.to_kube.take_traffic();
        let measurement = work();
        Measurement { calls: self.eks.take_calls(), kubernetes: self.to_kube.take_traffic(), ..measurement }
    }

    /// The paths that `work` asks the API server for.
    pub fn kubernetes_requests<T>(&self, work: impl FnOnce() -> T) -> Vec<String> {
        let earlier = self.kube.user_requests().len();
        work();
        self.kube.user_requests().split_off(earlier)
    }

    pub fn typical_clusters(&self, count: usize) -> Vec<Cluster> {
        let cluster = |number: usize| Cluster {
            network: Some((number / CLUSTERS_PER_VPC).to_string()),
            ..Cluster::new(&format!("cluster-{number}")).served_by(self.endpoint())
        };
        (0..count).map(cluster).collect()
    }

    /// Scans these clusters: one by its name, more by listing them.
    pub fn unchecked_scan(&self, clusters: &[Cluster], variables: &[(&str, String)]) -> (Measurement, Value) {
        self.eks.replace_all(clusters.to_vec());
        let named = clusters.iter().filter(|_| clusters.len() == 1).map(|cluster| &cluster.name);
        let program = self.settings.binaries().join("eks-vigil");
        let mut report = Value::Null;
        let measurement = self.watch(|| {
            let (measurement, output) = measure::process(self, program, |scan| {
                scan.args(["scan", "--format=json"]).args(named).envs(variables.iter().cloned())
            });
            report = serde_json::from_slice(&output.stdout)
                .unwrap_or_else(|_| panic!("scan gave no report: {}", String::from_utf8_lossy(&output.stderr)));
            measurement
        });
        assert_eq!(items(&report["clusters"]).count(), clusters.len(), "clusters are missing: {}", report["errors"]);
        (measurement, report)
    }

    /// Panics unless the report is complete. The clusters must be alike.
    pub fn scan(&self, clusters: &[Cluster]) -> Measurement {
        let (measurement, report) = self.unchecked_scan(clusters, &[]);
        assert_eq!(failed_sources(&report), Vec::<&Value>::new());
        let nodes: usize = clusters[0].pools.iter().map(|pool| pool.nodes).sum();
        for cluster in items(&report["clusters"]) {
            let seen: u64 = items(&cluster["pools"]).filter_map(|pool| pool["nodes"].as_u64()).sum();
            assert_eq!(seen, nodes as u64, "nodes are missing from {}", cluster["name"]);
            for rule in RULES_THAT_PASS {
                let results = Vec::from_iter(items(&cluster["results"]).filter(|result| result["rule"] == rule));
                let passed = !results.is_empty() && results.iter().all(|result| result["outcome"] == "pass");
                assert!(passed, "{rule} did not pass on {}: {results:?}", cluster["name"]);
            }
        }
        measurement
    }

    /// The median scan of one cluster, and the paths that a first, untimed one asked Kubernetes for.
    pub fn scan_one(&self, cluster: &Cluster) -> (Measurement, Vec<String>) {
        let scan = || self.scan(std::slice::from_ref(cluster));
        let paths = self.kubernetes_requests(scan);
        (median(self.settings.runs, scan), paths)
    }
}

/// Real clusters have an API server each. This one would queue a whole fleet's requests as one user's, and refuse some
/// with a second's wait. eksup reads as the administrator, who is never queued.
fn unqueued() -> Value {
    json!({
        "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
        "kind": "FlowSchema",
        "metadata": { "name": "unqueued" },
        "spec": {
            "priorityLevelConfiguration": { "name": "exempt" },
            "rules": [{
                "subjects": [{ "kind": "User", "user": { "name": KUBERNETES_USER } }],
                "resourceRules": [
                    { "verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true },
                ],
                "nonResourceRules": [{ "verbs": ["*"], "nonResourceURLs": ["*"] }],
            }],
        },
    })
}

pub fn failed_sources(report: &Value) -> Vec<&Value> {
    let sources = items(&report["clusters"]).flat_map(|cluster| items(&cluster["sources"]));
    sources.filter(|source| source["state"] == "failed").chain(items(&report["errors"])).collect()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
