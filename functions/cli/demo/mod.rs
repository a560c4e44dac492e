//! `demo`: a made-up fleet and one upgrade, through the code that the Lambdas run. Only the narration is written here.

mod fleet;
mod screen;

use anyhow::Context;
use eks_vigil_core::verdict::plan::{self, Phase};
use eks_vigil_core::{Completion, Policy, Snapshot};
use eks_vigil_core::{History, Sample, alert::Message, evaluate, snapshot::UpdateTarget, text::count};
use eks_vigil_engine::config::{Config, Target};
use eks_vigil_engine::memory::{Pipeline, Recorder, events};
use eks_vigil_engine::ports::{Clock, Store};

use self::fleet::{Fleet, SYSTEM};
use self::screen::Screen;
use crate::{exit::Exit, output, status};

const TOPIC: &str = "arn:aws:sns:us-east-1:111122223333:eks-vigil-alerts";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print every message whole
    #[arg(long)]
    full: bool,
}

struct Demo {
    pipeline: Pipeline<Recorder<Message>>,
    fleet: Fleet,
    screen: Screen,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<Exit> {
    let pipeline = Pipeline::new(Config::default(), &TOPIC.parse().map_err(anyhow::Error::msg)?, Sample::TODAY);
    let fleet = Fleet::install(&pipeline.fleet)?;
    let mut demo = Demo { pipeline, fleet, screen: Screen::new(output::width().min(100), args.full) };
    demo.screen.say(
        "eks-vigil demo. The fleet, its versions and the clock are made up. Dispatch, the check, the rules and \
         the messages are the code that runs in Lambda, with the queue, table and topic in memory.",
    );
    demo.first_sweep().await?;
    demo.plan()?;
    demo.upgrade().await?;
    demo.repairs().await?;
    demo.screen.next_steps();
    output::print(&demo.screen.finish()).map(|()| Exit::Clean)
}

impl Demo {
    async fn first_sweep(&mut self) -> anyhow::Result<()> {
        self.heading("The first sweep");
        self.pipeline.handle(&events::sweep(self.pipeline.clock.now())).await?;
        self.show_fleet().await?;
        self.screen.say("Skew inside the policy has a grace period, and info is not sent. That leaves:");
        self.show_news(false);
        self.wait(1).await?;
        self.heading("For half an hour nothing changes");
        let checks = self.wait(29).await?;
        self.show_tally(checks);
        Ok(())
    }

    fn plan(&mut self) -> anyhow::Result<()> {
        let (name, target) = (self.fleet.prod.name().to_owned(), self.fleet.target);
        self.heading(&format!("Is it ready? eks-vigil scan {name} --target-version {target}"));
        let plan =
            plan::upgrade(&self.prod()?, &Policy::default(), &History::default(), target, self.pipeline.clock.now());
        self.screen.say(&format!("It is {}.", plan.summary()));
        for step in plan.hops.iter().flat_map(|hop| &hop.steps).filter(|step| step.phase < Phase::ControlPlane) {
            self.screen.labelled(&step.phase.to_string(), &step.summary);
        }
        self.screen.say("Someone adds a replica, and skips the rest.");
        self.change(|prod| prod.budget("shop", "cart", 2));
        Ok(())
    }

    /// What a pipeline that waits for the upgrade would print.
    fn gate(&mut self) -> anyhow::Result<()> {
        let (target, now) = (self.fleet.target, self.pipeline.clock.now());
        let gate = Completion::of(&evaluate(&self.prod()?, &Policy::default(), &History::default(), now), target, &[]);
        self.screen.labelled("gate", &format!("scan --expect-version {target}: the upgrade {}", gate.describe()));
        Ok(())
    }

    fn prod(&self) -> anyhow::Result<Snapshot> {
        self.pipeline.fleet.truth(&self.fleet.prod).context("the demo's cluster is gone")
    }

    async fn upgrade(&mut self) -> anyhow::Result<()> {
        let (target, now) = (self.fleet.target, self.pipeline.clock.now());
        self.heading(&format!("Someone starts upgrading {} to {target}", self.fleet.prod.name()));
        self.change(|prod| prod.start_update(UpdateTarget::Cluster, Some(target), now));
        self.event("EKS Cluster Update Started").await?;
        let checks = self.wait(9).await?;
        self.screen.say("While the update runs, the cluster is checked every minute.");
        self.show_tally(checks);

        self.heading("The control plane is done, and so, its owners think, is the upgrade");
        self.change(|prod| prod.end_updates("Successful").application("shop", "checkout", 3, 0));
        self.event("EKS Cluster Update Succeeded").await?;
        self.show_news(true);
        self.gate()
    }

    async fn repairs(&mut self) -> anyhow::Result<()> {
        let target = self.fleet.target;
        self.wait(10).await?;
        self.heading("Checkout is mended, the Karpenter pool rolled, and kube-proxy made a managed add-on");
        self.change(|prod| {
            prod.application("shop", "checkout", 3, 3).pool(&fleet::batch(), 4, target).kube_proxy(target)
        });
        self.event("EKS Addon Creation Succeeded").await?;
        self.show_news(false);

        self.wait(1).await?;
        self.heading(&format!("Why is there no alert for the rest? eks-vigil status {}", self.fleet.prod.name()));
        let state = self.pipeline.store.get(&self.fleet.prod).await?.context("the demo's cluster has no state")?;
        self.screen.block(&status::describe(&state, self.pipeline.clock.now(), self.screen.width()));

        self.wait(20).await?;
        self.heading("The node group is upgraded. No event tells of that, so the sweep finds it");
        self.change(|prod| prod.pool(&fleet::nodegroup(SYSTEM), 3, target));
        self.wait(15).await?;
        self.show_news(false);
        self.gate()
    }

    fn heading(&mut self, title: &str) {
        self.screen.heading(self.pipeline.clock.now(), title);
    }

    fn change(&self, change: impl FnOnce(&mut Sample) -> &mut Sample) {
        self.pipeline.fleet.change(&self.fleet.prod, change);
    }

    async fn event(&mut self, kind: &str) -> anyhow::Result<()> {
        self.screen.labelled("event", kind);
        self.pipeline.handle(&events::eks(kind, &self.fleet.prod, self.pipeline.clock.now())).await?;
        Ok(())
    }

    async fn wait(&self, minutes: usize) -> anyhow::Result<usize> {
        let mut checks = 0;
        for _ in 0..minutes {
            checks += self.pipeline.next_minute().await?;
        }
        Ok(checks)
    }

    fn show_tally(&mut self, checks: usize) {
        let messages = self.pipeline.messages.take();
        self.screen.say(&format!("{}, {}.", count(checks, "check"), count(messages.len(), "message")));
        messages.iter().for_each(|message| self.screen.message(message, false));
    }

    fn show_news(&mut self, with_body: bool) {
        for message in self.pipeline.messages.take() {
            self.screen.message(&message, with_body);
        }
        self.screen.metrics(&self.fleet.prod, &self.pipeline.metrics.take());
    }

    /// What `scan` would end with.
    async fn show_fleet(&mut self) -> anyhow::Result<()> {
        let Pipeline { config, fleet, store, clock, .. } = &self.pipeline;
        let snapshots = store.list().await?.into_iter().filter_map(|cluster| fleet.truth(&cluster));
        let assessments =
            snapshots.map(|it| evaluate(&it, &config.policy(&Target::of(&it)), &History::default(), clock.now()));
        self.screen.block(&eks_vigil_reports::fleet_table(&assessments.collect::<Vec<_>>(), false));
        Ok(())
    }
}
