//! The ways in which this crate's tests change and judge the sample.

use crate::model::relay::RelayFault;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proptest::test_runner::{Config, RngSeed};

use super::workload_name;
use crate::snapshot::*;
use crate::verdict::plan::{self, Plan};
use crate::{Assessment, Minor, PoolId, Severity, Verdict};

pub(crate) use super::{Sample, offer};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn minor(number: u16) -> Minor {
    Minor::new(1, number)
}

pub(crate) fn issue(code: &str) -> Issue {
    Issue { code: code.into(), message: "A made-up explanation.".into(), resources: Vec::new() }
}

/// Each core add-on, with the version that it has here.
const CORE: [(&str, &str); 3] =
    [("vpc-cni", "v1.20.0-eksbuild.2"), ("coredns", "v1.12.0-eksbuild.2"), ("kube-proxy", "v1.34.0-eksbuild.2")];

impl Sample {
    /// Kubernetes 1.34, three managed add-ons, and the node group `web` with two nodes.
    pub(crate) fn healthy() -> Self {
        let mut sample = Self::new("arn:aws:eks:eu-west-1:111122223333:cluster/prod".parse().unwrap(), minor(34));
        sample.now = "2030-01-15T00:00:00Z".parse().unwrap();
        // Plans need catalogues that reach further, and that differ from minor to minor.
        sample.snapshot.version_catalogue.data = Arc::new((22..=38).map(|it| support(it, sample.now)).collect());
        sample.snapshot.addon_catalogue.data = catalogue();
        sample.snapshot.updates.data.clear();
        for (addon, version) in CORE {
            let image = format!("registry.example/{}:{version}", workload_name(addon));
            sample.manage(addon, version).image(addon, &image).pods(addon, 2, 2, 2);
        }
        sample.without_compute().add_group("web", 34).add_nodes("nodegroup/web", 2, "v1.34.2-eks-0a1b2c3");
        sample
    }

    pub(crate) fn plan(&self, target: u16) -> Plan {
        plan::upgrade(&self.snapshot, &self.policy, &self.history, minor(target), self.now)
    }

    pub(crate) fn hours_ago(&self, hours: i64) -> Timestamp {
        self.now - SignedDuration::from_hours(hours)
    }

    pub(crate) fn addon(&mut self, name: &str) -> &mut ManagedAddon {
        self.snapshot.addons.data.get_mut(name).unwrap().data.as_mut().unwrap()
    }

    pub(crate) fn group(&mut self, name: &str) -> &mut Nodegroup {
        self.snapshot.nodegroups.data.get_mut(name).unwrap().data.as_mut().unwrap()
    }

    pub(crate) fn workload(&mut self, addon: &str) -> &mut Workload {
        let name = workload_name(addon);
        self.snapshot.workloads.data.items.iter_mut().find(|workload| workload.name == name).unwrap()
    }

    /// Sets the image, and for a managed add-on what EKS reports too.
    pub(crate) fn version(&mut self, addon: &str, version: &str) -> &mut Self {
        if self.snapshot.addons.data.contains_key(addon) {
            self.addon(addon).version = Some(version.into());
        }
        self.image(addon, &format!("registry.example/{addon}:{version}"))
    }

    pub(crate) fn image(&mut self, addon: &str, image: &str) -> &mut Self {
        self.workload(addon).containers[0].image = image.into();
        self
    }

    pub(crate) fn pods(&mut self, addon: &str, wanted: u32, ready: u32, updated: u32) -> &mut Self {
        self.workload(addon).pods = Some(Pods { wanted, ready, updated });
        self
    }

    pub(crate) fn delete_workload(&mut self, addon: &str) -> &mut Self {
        let doomed = self.workload(addon).clone();
        self.snapshot.workloads.data.items.retain(|workload| *workload != doomed);
        self
    }

    /// A Deployment with two ready pods, in a namespace of its own.
    pub(crate) fn controller(&mut self, name: &str, image: &str) -> &mut Workload {
        self.add_workload(WorkloadKind::Deployment, name, name, image);
        self.snapshot.controllers.data.extend(self.snapshot.workloads.data.items.pop());
        self.snapshot.controllers.data.last_mut().unwrap()
    }

    /// The Deployment `shop/cart`, which wants two pods.
    pub(crate) fn cart(&mut self, ready: u32) -> &mut Workload {
        self.application("shop", "cart", 2, 0);
        let cart = self.snapshot.deployments.data.last_mut().unwrap();
        cart.pods = Some(Pods { wanted: 2, ready, updated: 2 });
        cart
    }

    /// The group `web` starts from version 1 of a launch template.
    pub(crate) fn template(&mut self) -> &mut LaunchTemplate {
        (self.group("web").launch_template_id, self.group("web").launch_template_version) =
            (Some("lt-0a1".into()), Some(1));
        let templates = &mut self.snapshot.launch_templates.data;
        templates.push(LaunchTemplate { id: "lt-0a1".into(), version: 1, ..LaunchTemplate::default() });
        templates.last_mut().unwrap()
    }

    /// The newest node has been in deletion for so long.
    pub(crate) fn delete_node(&mut self, hours: i64) -> &mut Self {
        let deletion = Deletion { since: self.hours_ago(hours), finalizers: vec!["karpenter.sh/termination".into()] };
        let node = self.snapshot.nodes.data.last_mut().unwrap();
        (node.deleting, node.deletion) = (true, Some(deletion.into()));
        self
    }

    /// A running pod of the Deployment `app` in `shop`, on the newest node.
    pub(crate) fn pod(&mut self, app: &str) -> &mut Pod {
        let (node, pods) = (self.snapshot.nodes.data.last().unwrap().name.clone(), &mut self.snapshot.pods.data);
        pods.namespaces.insert("shop".into());
        pods.nodes.insert(node.clone());
        let (owner, labels) = (format!("Deployment {app}"), [("app".into(), app.into())].into());
        pods.items.push(Pod { namespace: "shop".into(), owner, node: Some(node), labels, ..Pod::default() });
        pods.items.last_mut().unwrap()
    }

    /// The NodePool `spot`, with one node and the EC2NodeClass `default`.
    pub(crate) fn karpenter(&mut self, kubelet: &str) -> &mut Self {
        let class = NodeClass {
            name: "default".into(),
            ready: Some(true),
            images: vec!["al2023@latest".into()],
            ..NodeClass::default()
        };
        self.snapshot.node_classes.data.push(class);
        self.snapshot.node_pools.data.push(NodePool {
            name: "spot".into(),
            node_class: "default".into(),
            ..NodePool::default()
        });
        self.run_karpenter().add_nodes("karpenter/spot", 1, kubelet)
    }

    /// Its pinned AMI was never built for this minor.
    pub(crate) fn break_node_class(&mut self) -> &mut Self {
        let class = &mut self.snapshot.node_classes.data[0];
        (class.ready, class.issues, class.images) =
            (Some(false), vec![issue("AMINotFound")], vec!["al2023@v20240625".into()]);
        self
    }

    pub(crate) fn add_group(&mut self, name: &str, version: u16) -> &mut Self {
        self.put_group(name, minor(version))
    }

    pub(crate) fn add_nodes(&mut self, pool: &str, count: u32, kubelet: &str) -> &mut Self {
        self.put_nodes(&pool.parse().unwrap(), count, kubelet)
    }

    pub(crate) fn nodes(&mut self, change: impl Fn(&mut Node)) -> &mut Self {
        self.snapshot.nodes.data.iter_mut().for_each(change);
        self
    }

    pub(crate) fn without_compute(&mut self) -> &mut Self {
        self.snapshot.nodes.data.clear();
        self.snapshot.nodegroups.data.clear();
        self
    }

    pub(crate) fn tag_all(&mut self, key: &str, value: &str) -> &mut Self {
        let groups = self.snapshot.nodegroups.data.values_mut().flat_map(|it| &mut it.data).map(|it| &mut it.tags);
        let addons = self.snapshot.addons.data.values_mut().flat_map(|it| &mut it.data).map(|it| &mut it.tags);
        for tags in groups.chain(addons).chain(self.snapshot.cluster.data.as_mut().map(|it| &mut it.tags)) {
            tags.insert(key.into(), value.into());
        }
        self
    }

    /// As if only its Kubernetes API had been read.
    pub(crate) fn outside_eks(&mut self) -> &mut Self {
        let mut of_eks = SourceName::ALL.iter().copied().filter(|it| it.api(Provider::Kubernetes) == Api::Eks);
        of_eks.by_ref().for_each(|source| _ = self.set(source, State::Off));
        *self.cluster() = Cluster { version: self.cluster().version, ..Cluster::default() };
        (self.snapshot.provider, self.snapshot.id, self.snapshot.context) =
            (Provider::Kubernetes, None, Some("lab".into()));
        self.nodes(|node| node.pool = Some(PoolId::SelfManaged(None)))
    }

    pub(crate) fn behind_relay(&mut self, fault: RelayFault) -> &mut Self {
        (self.snapshot.relay_fault, self.cluster().endpoint_public) = (Some(fault), Some(false));
        self.fail(SourceName::Nodes, Cause::Unreachable)
    }

    /// Only EC2 shows the pool `karpenter/spot`.
    pub(crate) fn by_image(&mut self, image: &str) -> &mut Self {
        self.kubernetes_off().instance(&PoolId::Karpenter("spot".into()), image)
    }

    pub(crate) fn kubernetes_off(&mut self) -> &mut Self {
        let of_kubernetes = SourceName::ALL.iter().filter(|source| source.api(Provider::Eks) == Api::Kubernetes);
        of_kubernetes.for_each(|source| _ = self.set(*source, State::Off));
        self
    }

    pub(crate) fn fail(&mut self, source: SourceName, cause: Cause) -> &mut Self {
        self.set(source, State::Failed(Failure::new(cause, "a made-up failure")))
    }

    /// Gives a source this state, and takes its data away.
    pub(crate) fn set(&mut self, source: SourceName, state: State) -> &mut Self {
        self.snapshot.reset(source, state);
        self
    }

    pub(crate) fn offers(&mut self, addon: &str, on: u16) -> &mut Offers {
        Arc::make_mut(self.snapshot.addon_catalogue.data.entry(addon.into()).or_default().entry(minor(on)).or_default())
    }
}

/// 1.34 has 200 days of standard support left, and each minor 120 more than the one before.
fn support(number: u16, now: Timestamp) -> MinorSupport {
    let in_days = |days: i64| Some(now + SignedDuration::from_hours(24 * (days + 120 * (i64::from(number) - 34))));
    MinorSupport {
        minor: minor(number),
        cluster_type: Some("eks".into()),
        default_platform_version: Some("eks.20".into()),
        standard_ends: in_days(200),
        extended_ends: in_days(565),
    }
}

/// The default's minor rises with the cluster's. Each lists some minors below its default, and the first two one above.
fn catalogue() -> AddonCatalogue {
    let offers = |default: u16, below: u16, above: u16| {
        let builds =
            (default.saturating_sub(below)..=default + above).flat_map(|release| [2, 10].map(|build| (release, build)));
        let versions = builds.map(|(release, build)| {
            offer(&format!("v1.{release}.0-eksbuild.{build}"), (release, build) == (default, 2))
        });
        Arc::new(Offers { owner: Some("aws".into()), versions: versions.collect() })
    };
    let by_minor =
        |trails: u16, below, above| (22..=38).map(|on| (minor(on), offers(on - trails, below, above))).collect();
    [("vpc-cni", by_minor(14, 3, 1)), ("coredns", by_minor(22, 1, 1)), ("kube-proxy", by_minor(0, 3, 0))]
        .map(|(name, offers)| (name.to_owned(), offers))
        .into()
}

impl Assessment {
    pub(crate) fn verdict(&self, rule: &str, subject: &str) -> Option<&Verdict> {
        self.results.iter().find(|verdict| verdict.rule == rule && verdict.subject == subject)
    }

    /// The worst failure that no silence covers.
    pub(crate) fn worst(&self) -> Option<Severity> {
        self.results.iter().filter_map(Verdict::unsilenced_severity).max()
    }
}
