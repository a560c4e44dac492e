//! A cluster as a few plain facts, and what EKS and Kubernetes would say about it.

use eks_vigil_core::snapshot::{Api, BudgetStatus, Provider, ServiceName, SourceName, State, Webhook};
use std::sync::Arc;

use eks_vigil_core::snapshot::*;
use eks_vigil_core::{PoolId, Sample};
use jiff::Timestamp;

use crate::timeline::{minor, pool, prod};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    NodeGroups,
    /// The same, with `kubernetes = false`.
    Private,
    KarpenterBesideFargate,
    Cilium,
    AutoMode,
    /// Calico's eBPF mode beside the VPC CNI, in place of kube-proxy.
    Calico,
}

/// What the nodes outside Fargate are doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Power {
    Up,
    /// One node is being replaced.
    Churning,
    /// Nodes come and go so often that one is always new.
    Busy,
    Draining,
    Zero,
    /// Nodes are wanted, and none has joined.
    Launching,
    /// They have joined, and are not ready yet.
    Joining,
    Deleting,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    ProxyFarBehind,
    ProxyOneBehind,
    SelfManagedCni,
    PoolPinnedFarBehind,
    GroupThatNeverJoins,
    MetricsServerDown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outage {
    NodesNotReady,
    NodesGone,
    /// And EKS has noticed.
    NodesGoneAndDegraded,
    ControlPlaneFailed,
}

#[derive(Clone, Debug)]
pub(super) struct Model {
    pub(super) shape: Shape,
    pub(super) status: &'static str,
    pub(super) power: Power,
    pub(super) control_plane: u32,
    pub(super) kubelets: u32,
    pub(super) proxy: u32,
    /// One node already runs the next minor.
    pub(super) has_early_node: bool,
    pub(super) addons_are_managed: bool,
    /// Kubernetes does not answer for a moment.
    pub(super) is_unreachable: bool,
    /// The pods that the application `shop/cart` wants, and those that would be ready if there were nodes.
    pub(super) cart: (u32, u32),
    pub(super) update: Option<(UpdateTarget, Timestamp)>,
    pub(super) fault: Option<Fault>,
    pub(super) outage: Option<Outage>,
}

const SIZE: u32 = 3;

impl Model {
    pub(super) fn new(shape: Shape) -> Self {
        Self {
            shape,
            status: "CREATING",
            power: Power::Deleted,
            control_plane: 33,
            kubelets: 33,
            proxy: 33,
            has_early_node: false,
            addons_are_managed: false,
            is_unreachable: false,
            cart: (2, 2),
            update: None,
            fault: None,
            outage: None,
        }
    }

    pub(super) fn has_groups(&self) -> bool {
        matches!(self.shape, Shape::NodeGroups | Shape::Private | Shape::Cilium | Shape::Calico)
    }

    pub(super) fn sample(&self) -> Sample {
        let mut sample = Sample::new(prod(), minor(self.control_plane));
        let cluster = sample.cluster();
        (cluster.created_at, cluster.auto_mode) = (Some(Sample::TODAY), self.shape == Shape::AutoMode);
        cluster.status = if self.outage == Some(Outage::ControlPlaneFailed) { "FAILED" } else { self.status }.into();
        self.add_nodes(&mut sample);
        self.add_addons(&mut sample);
        self.add_controller(&mut sample);
        add_harmless_budgets(&mut sample);
        let has_room = self.instances().1 > 0 && !matches!(self.power, Power::Draining | Power::Deleting);
        sample.application("shop", "cart", self.cart.0, if has_room { self.cart.1 } else { 0 });
        if let Some((target, since)) = &self.update {
            let version = (*target == UpdateTarget::Cluster).then(|| minor(self.control_plane + 1));
            sample.start_update(target.clone(), version, *since);
        }
        let of_kubernetes = SourceName::ALL.iter().filter(|source| source.api(Provider::Eks) == Api::Kubernetes);
        if self.shape == Shape::Private {
            of_kubernetes.for_each(|source| sample.snapshot.reset(*source, State::Off));
        } else if self.is_unreachable {
            let failed = State::Failed(Failure::new(Cause::Unreachable, "Made up: no answer"));
            of_kubernetes.for_each(|source| sample.snapshot.reset(*source, failed.clone()));
            // It never joined, and only EC2 knows of it.
            sample.instance(&pool("self-managed"), "amazon-eks-node-al2023-x86_64-standard-1.29-v20250101");
        }
        sample
    }

    /// How many instances there are, and how many of them are ready.
    fn instances(&self) -> (u32, u32) {
        match (self.power, self.outage) {
            (Power::Zero | Power::Launching | Power::Deleted, _) => (0, 0),
            (_, Some(Outage::NodesGone | Outage::NodesGoneAndDegraded)) => (0, 0),
            (Power::Joining, _) | (_, Some(Outage::NodesNotReady)) => (SIZE, 0),
            (Power::Churning | Power::Busy, _) => (SIZE, SIZE - 1),
            (Power::Up | Power::Draining | Power::Deleting, _) => (SIZE, SIZE),
        }
    }

    fn add_nodes(&self, sample: &mut Sample) {
        let id = pool(match self.shape {
            Shape::KarpenterBesideFargate => "karpenter/default",
            Shape::AutoMode => "auto/general-purpose",
            _ => "nodegroup/web",
        });
        let kubelets = if self.fault == Some(Fault::PoolPinnedFarBehind) { 29 } else { self.kubelets };
        let (instances, ready) = self.instances();
        sample.remove_pool(&pool("nodegroup/system")).pool(&id, instances, minor(kubelets));
        if self.fault == Some(Fault::GroupThatNeverJoins) {
            sample.pool(&pool("nodegroup/gpu"), 0, minor(kubelets));
        }
        let is_leaving = matches!(self.power, Power::Draining | Power::Deleting);
        for (position, node) in (0..).zip(&mut sample.snapshot.nodes.data) {
            (node.ready, node.cordoned, node.deleting) =
                (position < ready, is_leaving, is_leaving && !self.has_groups());
            node.is_new = self.power == Power::Busy && self.outage.is_none() && !node.ready;
            if position == 0 && self.has_early_node && !self.has_groups() {
                node.kubelet_version = format!("v1.{}.0", self.control_plane + 1);
            }
        }
        for group in sample.snapshot.nodegroups.data.values_mut().flat_map(|group| &mut group.data) {
            group.desired_size = Some(if matches!(self.power, Power::Draining | Power::Zero) { 0 } else { SIZE });
            group.status = match (self.power, self.outage, &self.update) {
                (Power::Deleting, ..) => "DELETING",
                (Power::Draining | Power::Zero, ..) => "ACTIVE",
                (_, Some(Outage::NodesGoneAndDegraded), _) => "DEGRADED",
                (.., Some((UpdateTarget::Nodegroup(_), _))) => "UPDATING",
                _ => "ACTIVE",
            }
            .into();
        }
        if self.power == Power::Deleted {
            sample.snapshot.nodegroups.data.clear();
        } else if self.shape == Shape::KarpenterBesideFargate {
            sample.pool(&PoolId::Fargate, 2, minor(self.kubelets));
        }
    }

    fn add_addons(&self, sample: &mut Sample) {
        let proxy = match (self.shape, self.fault) {
            (Shape::Cilium, _) | (_, Some(Fault::ProxyFarBehind)) => 29,
            (_, Some(Fault::ProxyOneBehind)) => self.proxy - 1,
            _ => self.proxy,
        };
        sample.kube_proxy(minor(proxy));
        // The rest of what a cluster runs is modelled on CoreDNS.
        let snapshot = &mut sample.snapshot;
        let coredns = snapshot.workloads.data.items.iter().find(|it| it.name == "coredns").unwrap().clone();
        let copy = |name: &str, kind| {
            let containers = vec![Container::new(name, &coredns.containers[0].image.replace("coredns", name), [])];
            Workload { name: name.into(), kind, containers, ..coredns.clone() }
        };
        snapshot.workloads.data.items.push(copy("metrics-server", WorkloadKind::Deployment));
        snapshot.addons.data.insert("metrics-server".into(), snapshot.addons.data["coredns"].clone());
        let offers =
            snapshot.addon_catalogue.data["coredns"].iter().map(|(minor, it)| (*minor, Arc::clone(it))).collect();
        snapshot.addon_catalogue.data.insert("metrics-server".into(), offers);
        if self.shape == Shape::Cilium {
            snapshot.workloads.data.items.push(copy("cilium", WorkloadKind::DaemonSet));
        }

        if self.shape == Shape::Calico {
            let modes = [("FELIX_BPFENABLED", Some("true")), ("CALICO_NETWORKING_BACKEND", Some("none"))];
            let containers = vec![Container::new("calico-node", "registry.example/calico/node:v3.31.0", modes)];
            snapshot.workloads.data.items.push(Workload { containers, ..copy("calico-node", WorkloadKind::DaemonSet) });
        }

        let is_removed = |name: &str| match name {
            "kube-proxy" if self.shape == Shape::Calico => true,
            "coredns" if self.power == Power::Deleting => true,
            "aws-node" | "vpc-cni" | "kube-proxy" | "coredns" => self.shape == Shape::AutoMode,
            _ => false,
        };
        let is_managed = |name: &str| match name {
            "vpc-cni" | "kube-proxy" if self.shape == Shape::Cilium => false,
            "vpc-cni" if self.fault == Some(Fault::SelfManagedCni) => false,
            _ => self.addons_are_managed && !is_removed(name),
        };
        snapshot.workloads.data.items.retain(|workload| !is_removed(&workload.name));
        snapshot.addons.data.retain(|name, _| is_managed(name));
        for workload in &mut snapshot.workloads.data.items {
            let pods = self.pods(workload);
            workload.pods = Some(pods);
            let addon = snapshot.addons.data.get_mut(&workload.name).and_then(|addon| addon.data.as_mut());
            if let Some(addon) = addon.filter(|_| pods.ready == 0 && pods.wanted > 0) {
                addon.status = "DEGRADED".into();
                addon.issues = vec![Issue { code: "InsufficientNumberOfReplicas".into(), ..Issue::default() }];
            }
        }
    }

    /// A controller with a webhook and a budget, all of which go down with the nodes.
    fn add_controller(&self, sample: &mut Sample) {
        let name = "aws-load-balancer-controller";
        let mut workload = Workload {
            kind: WorkloadKind::Deployment,
            name: name.into(),
            containers: vec![Container::new(name, &format!("registry.example/{name}:v2.13.0"), [])],
            ..Workload::default()
        };
        let pods = *workload.pods.insert(self.pods(&workload));
        let (snapshot, service) =
            (&mut sample.budget("lb", name, 2).snapshot, ServiceName { namespace: "lb".into(), name: name.into() });
        snapshot.budgets.data[0].status = Some(BudgetStatus {
            expected: 2,
            healthy: pods.ready,
            allowed: pods.ready.saturating_sub(1),
            sync_failed: false,
        });
        snapshot.pods.data.namespaces.insert("lb".into());
        snapshot.controllers.data.push(workload);
        snapshot.endpoints.data.extend((pods.ready > 0).then(|| service.clone()));
        snapshot.webhooks.data.push(Webhook {
            configuration: name.into(),
            mutating: true,
            service,
            takes_every_pod: true,
            trusted_until: None,
        });
    }

    fn pods(&self, workload: &Workload) -> Pods {
        let (instances, ready_instances) = self.instances();
        let is_drained = matches!(self.power, Power::Draining | Power::Deleting);
        let on_fargate = self.shape == Shape::KarpenterBesideFargate && self.power != Power::Deleted;
        let (wanted, ready) = match (workload.name.as_str(), workload.kind) {
            ("aws-node" | "kube-proxy", _) if self.shape == Shape::Cilium => (0, 0),
            (_, WorkloadKind::DaemonSet) => (instances, ready_instances),
            ("coredns", _) if on_fargate => (2, 2),
            ("metrics-server", _) if self.fault == Some(Fault::MetricsServerDown) => (2, 0),
            _ if is_drained => (2, 0),
            _ if self.power == Power::Busy && self.outage.is_none() => (2, 2),
            _ => (2, ready_instances.saturating_sub(1)),
        };
        Pods { wanted, ready, updated: wanted }
    }
}

/// They allow no eviction, and hold up no drain: a database's that fails over, and a DaemonSet's.
fn add_harmless_budgets(sample: &mut Sample) {
    let snapshot = &mut sample.budget("data", "db-primary", 1).budget("data", "agent", 1).snapshot;
    let [.., database, agent] = snapshot.budgets.data.as_mut_slice() else { panic!("both were added") };
    database.owner =
        Some(OwnerObject { group: "postgresql.cnpg.io".into(), kind: "Cluster".into(), name: "db".into() });
    agent.status = Some(BudgetStatus { sync_failed: true, ..BudgetStatus::default() });
    let pod = |app: &str, owner: &str| Pod {
        namespace: "data".into(),
        owner: owner.into(),
        labels: [("app".into(), app.into())].into(),
        stays: app == "agent",
        ..Pod::default()
    };
    snapshot.pods.data.namespaces.insert("data".into());
    let pods = [pod("db-primary", "Cluster db"), pod("db-standby", "Cluster db"), pod("agent", "DaemonSet agent")];
    snapshot.pods.data.items.extend(pods);
}
