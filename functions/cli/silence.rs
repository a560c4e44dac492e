//! `silence` and `unsilence`: they write to the table, so that nobody redeploys at night.

use anyhow::{Context, bail, ensure};
use eks_vigil_core::{ClusterId, Severity, Silence, alert::ClusterState, text};
use eks_vigil_engine::config::{TagPattern, parse_duration, parse_rule};
use eks_vigil_engine::ports::{Store, StoreError};
use eks_vigil_reports::terminal::wrap;
use jiff::{SignedDuration, Timestamp};

use crate::exit::Exit;
use crate::installation::TableArgs;
use crate::output;
use crate::status::{describe_silence, find, is_glob};

const ATTEMPTS: usize = 5;
/// These keep a cluster's silences inside the room that its item leaves for them.
const MAX_SILENCES: usize = 40;
const MAX_TEXT_BYTES: usize = 400;

#[derive(Debug, clap::Args)]
pub(crate) struct SilenceArgs {
    #[command(flatten)]
    scope: Scope,
    /// How long, such as 30m, 4h or 7d. What still fails then is announced
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_length)]
    length: SignedDuration,
    /// Why, for whoever reads `status` next
    #[arg(long, value_name = "TEXT", value_parser = parse_text)]
    reason: String,
    /// Do not ask before silencing every rule on several clusters
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    table: TableArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct UnsilenceArgs {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    table: TableArgs,
}

#[derive(Debug, clap::Args)]
struct Scope {
    /// A cluster's name, its ARN if several have that name, or a glob such as 'dev-*'
    cluster: String,
    /// Only this rule [default: every rule]
    #[arg(value_parser = parse_rule)]
    rule: Option<&'static str>,
    /// Only this subject of the rule, such as nodegroup/web
    #[arg(long, requires = "rule", value_parser = parse_text)]
    subject: Option<String>,
    /// Only the clusters with this tag (repeats)
    #[arg(long = "tag", value_name = "KEY=GLOB")]
    tags: Vec<TagPattern>,
}

impl Scope {
    fn selects(&self, state: &ClusterState) -> bool {
        !state.closed && TagPattern::all_match(&self.tags, &state.known.tags)
    }
}

fn parse_length(text: &str) -> Result<SignedDuration, String> {
    let length = parse_duration(text)?;
    if length < SignedDuration::from_mins(1) { Err("a silence lasts at least a minute".to_owned()) } else { Ok(length) }
}

fn parse_text(given: &str) -> Result<String, String> {
    match text::one_line(given.trim()) {
        line if line.is_empty() => Err("it is empty".to_owned()),
        line if line.len() > MAX_TEXT_BYTES => Err(format!("it is longer than {MAX_TEXT_BYTES} bytes")),
        line => Ok(line),
    }
}

pub(crate) async fn silence(args: SilenceArgs) -> anyhow::Result<Exit> {
    let (store, aws) = args.table.open().await?;
    if !args.yes
        && let Some(reach) = wide_reach(&store, &args.scope).await?
    {
        output::confirm(&reach)?;
    }
    // A silence is more urgent than its author's name.
    let by = aws
        .own_session()
        .caller()
        .await
        .inspect_err(|error| output::remark("note: who set it is not recorded: ", &error.message));
    let by = by.ok().map(|arn| text::clip(arn.splitn(6, ':').last().unwrap_or_default(), 200));
    report(&add(&store, &args.scope, args.length, (&args.reason, by), Timestamp::now()).await?)
}

pub(crate) async fn unsilence(args: UnsilenceArgs) -> anyhow::Result<Exit> {
    report(&remove(&args.table.open().await?.0, &args.scope, Timestamp::now()).await?)
}

fn report(sentences: &[String]) -> anyhow::Result<Exit> {
    let lines: String = sentences.iter().map(|it| wrap(&text::one_line(it), "", output::width())).collect();
    output::print(&lines).map(|()| Exit::Clean)
}

/// What a silence of every rule would mute, when that is more than one cluster.
async fn wide_reach(store: &impl Store, scope: &Scope) -> anyhow::Result<Option<String>> {
    if scope.rule.is_some() {
        return Ok(None);
    }
    let (mut clusters, mut critical) = (0, 0);
    for cluster in named(store, scope).await? {
        let stored = store.get(&cluster).await.context("cannot read the cluster's state")?;
        if let Some(state) = stored.filter(|state| scope.selects(state)) {
            clusters += 1;
            critical += state.known.findings.values().filter(|it| it.severity == Severity::Critical).count();
        }
    }
    let critical = text::count(critical, "critical finding");
    Ok((clusters > 1).then(|| format!("this silences every rule on {clusters} clusters, which have {critical} now")))
}

async fn add(
    store: &impl Store,
    scope: &Scope,
    length: SignedDuration,
    (reason, by): (&str, Option<String>),
    now: Timestamp,
) -> anyhow::Result<Vec<String>> {
    let silence = Silence {
        rule: scope.rule.map(str::to_owned),
        subject: scope.subject.clone(),
        reason: reason.to_owned(),
        by,
        until: Timestamp::from_second(now.as_second() + length.as_secs())?,
    };
    edit_each(store, scope, |state| {
        state.silence(silence.clone(), now);
        ensure!(
            state.silences.len() <= MAX_SILENCES,
            "a cluster takes {MAX_SILENCES} silences at most: silence the whole rule"
        );
        let findings = state.known.findings.values().filter(|it| silence.covers(&it.rule, &it.subject, now));
        let names: Vec<_> = findings.map(|finding| format!("{} {}", finding.rule, finding.subject)).collect();
        let mut said = vec![format!("Silenced {}: {}", state.id.name(), describe_silence(&silence, now))];
        said.push(match names.is_empty() {
            true => "It covers nothing that fails now.".to_owned(),
            false => format!("It covers {}.", text::some_of(names, 5)),
        });
        let undelivered = text::count(state.deliverable().len(), "message");
        said.extend(
            state.deliverable().first().map(|_| format!("It does not hold back the {undelivered} already on the way.")),
        );
        Ok(said)
    })
    .await
}

async fn remove(store: &impl Store, scope: &Scope, now: Timestamp) -> anyhow::Result<Vec<String>> {
    let is_meant = |silence: &Silence| {
        scope.rule.is_none_or(|rule| silence.rule.as_deref() == Some(rule))
            && (scope.subject.is_none() || silence.subject == scope.subject)
    };
    edit_each(store, scope, |state| {
        let ended = state.unsilence(is_meant, now);
        let left: Vec<_> = state.silences.iter().map(|it| describe_silence(it, now)).collect();
        if ended.is_empty() && is_glob(&scope.cluster) {
            return Ok(Vec::new());
        }
        if ended.is_empty() {
            let others = if left.is_empty() { String::new() } else { format!(". It has: {}", left.join("; ")) };
            bail!("{} has no such silence in the table, and one in the config is ended there{others}", state.id.name());
        }
        let ended = ended.iter().map(|it| format!("Ended on {}: {}", state.id.name(), describe_silence(it, now)));
        let left = left.iter().map(|silence| format!("Still silenced: {silence}"));
        Ok(ended.chain(left).chain(["The cluster is checked within a minute or two.".to_owned()]).collect())
    })
    .await
}

async fn named(store: &impl Store, scope: &Scope) -> anyhow::Result<Vec<ClusterId>> {
    let clusters = find(store, &scope.cluster).await?;
    if clusters.len() > 1 && !is_glob(&scope.cluster) && scope.tags.is_empty() {
        let arns: String = clusters.iter().map(|cluster| format!("\n  {cluster}")).collect();
        bail!("{} clusters are called {}; give the ARN of one:{arns}", clusters.len(), scope.cluster);
    }
    Ok(clusters)
}

/// Gives what `change` said of each cluster that the scope selects.
async fn edit_each(
    store: &impl Store,
    scope: &Scope,
    change: impl Fn(&mut ClusterState) -> anyhow::Result<Vec<String>>,
) -> anyhow::Result<Vec<String>> {
    let mut said = Vec::new();
    for cluster in &named(store, scope).await? {
        match edit(store, cluster, |state| if scope.selects(state) { change(state) } else { Ok(Vec::new()) }).await {
            Ok(sentences) => said.extend(sentences),
            // What was done before the failure must not go unsaid.
            Err(error) => return report(&said).and(Err(error)),
        }
    }
    ensure!(!said.is_empty(), "nothing was changed: no cluster in the table fits, or none has such a silence");
    Ok(said)
}

/// Like a check's, the write is conditional, so neither can undo the other. A change that says nothing is not written.
async fn edit(
    store: &impl Store,
    cluster: &ClusterId,
    change: impl Fn(&mut ClusterState) -> anyhow::Result<Vec<String>>,
) -> anyhow::Result<Vec<String>> {
    for _ in 0..ATTEMPTS {
        let stored = store.get(cluster).await.context("cannot read the cluster's state")?;
        let Some(mut state) = stored else { return Ok(Vec::new()) };
        let revision = state.revision;
        let outcome = change(&mut state)?;
        if outcome.is_empty() {
            return Ok(outcome);
        }
        match store.put(&state, Some(revision)).await {
            Err(StoreError::Conflict) => {}
            written => return written.map(|()| outcome).context("cannot write the cluster's state"),
        }
    }
    bail!("the state of {cluster} kept changing, so nothing was written: try again")
}

#[cfg(test)]
mod tests {
    use eks_vigil_core::{Sample, alert::Change};
    use eks_vigil_engine::ports::Clock;

    use super::*;
    use crate::status::tests::{id, swept};

    const HOURS_4: SignedDuration = SignedDuration::from_hours(4);

    fn scope(cluster: &str, rule: Option<&'static str>, subject: Option<&str>) -> Scope {
        Scope { cluster: cluster.to_owned(), rule, subject: subject.map(str::to_owned), tags: Vec::new() }
    }

    #[tokio::test]
    async fn what_is_silenced_and_then_unsilenced_is_announced_again() {
        let pipeline = swept("").await;
        pipeline.messages.take();
        let web = scope("prod", Some("node-skew"), Some("nodegroup/web"));
        let said = add(&pipeline.store, &web, HOURS_4, ("Rolling it", None), Sample::TODAY).await.unwrap();
        assert_eq!(
            said,
            [
                "Silenced prod: node-skew nodegroup/web until 2026-09-01 13:00 UTC (in 4 hours): Rolling it",
                "It covers node-skew nodegroup/web."
            ]
        );
        pipeline.next_minute().await.unwrap();
        assert_eq!(pipeline.messages.take(), []);

        remove(&pipeline.store, &scope("prod", None, None), pipeline.clock.now()).await.unwrap();
        pipeline.next_minute().await.unwrap();
        let alert = pipeline.messages.take().remove(0);
        assert_eq!(
            alert.notice().unwrap().findings.iter().map(|it| (&*it.subject, it.change)).collect::<Vec<_>>(),
            [("nodegroup/web", Change::Repeated)]
        );
    }

    #[tokio::test]
    async fn a_second_silence_of_the_same_thing_replaces_the_first() {
        let store = swept("").await.store;
        for (rule, reason) in [(None, "first"), (Some("node-skew"), "other"), (None, "second")] {
            add(&store, &scope("prod", rule, None), HOURS_4, (reason, None), Sample::TODAY).await.unwrap();
        }
        let silences = store.get(&id("us-east-1", "prod")).await.unwrap().unwrap().silences;
        assert_eq!(silences.iter().map(|silence| &silence.reason).collect::<Vec<_>>(), ["other", "second"]);
    }

    #[tokio::test]
    async fn nothing_is_written_for_an_ambiguous_name_or_a_silence_that_is_not_there() {
        let store = swept("").await.store;
        let ambiguous = add(&store, &scope("dev", None, None), HOURS_4, ("x", None), Sample::TODAY).await.unwrap_err();
        assert!(ambiguous.to_string().contains(&id("eu-west-1", "dev").to_string()));

        add(&store, &scope("prod", None, None), HOURS_4, ("Everything", None), Sample::TODAY).await.unwrap();
        let before = store.get(&id("us-east-1", "prod")).await.unwrap();
        let missing = remove(&store, &scope("prod", Some("node-skew"), None), Sample::TODAY).await.unwrap_err();
        assert!(missing.to_string().contains("It has: every rule until"), "{missing}");
        assert_eq!(store.get(&id("us-east-1", "prod")).await.unwrap(), before);
    }

    #[tokio::test]
    async fn every_rule_on_several_clusters_is_counted_before_it_is_silenced() {
        let store = swept("").await.store;
        let reach = async |cluster, rule| wide_reach(&store, &scope(cluster, rule, None)).await.unwrap();
        assert_eq!(
            reach("*", None).await.unwrap(),
            "this silences every rule on 3 clusters, which have 1 critical finding now"
        );
        assert_eq!((reach("*", Some("node-skew")).await, reach("p*", None).await), (None, None));
    }

    #[test]
    fn a_silence_needs_a_length_and_a_reason() {
        assert!(parse_length("0s").is_err() && parse_text("  ").is_err() && parse_text(&"x".repeat(401)).is_err());
    }

    #[tokio::test]
    async fn a_glob_and_a_tag_select_clusters_and_the_author_is_kept() {
        let pipeline = swept("").await;
        pipeline.fleet.change(&id("eu-west-1", "dev"), |it| it.tag("env", "test"));
        for _ in 0..15 {
            pipeline.next_minute().await.unwrap();
        }
        let silence = async |scope: Scope| {
            add(&pipeline.store, &scope, HOURS_4, ("x", Some("user/ops".into())), Sample::TODAY).await
        };
        let tagged = |tag: &str| Scope { tags: vec![tag.parse().unwrap()], ..scope("*", None, None) };
        assert!(silence(tagged("env=prod")).await.is_err());
        let said = silence(tagged("env=t*")).await.unwrap();
        assert!(said.len() == 2 && said[0].ends_with("x (set by user/ops)"), "{said:?}");
        assert_eq!(silence(scope("d*", None, None)).await.unwrap().len(), 4);
        let ended = remove(&pipeline.store, &scope("*", None, None), Sample::TODAY).await.unwrap();
        assert_eq!(ended.iter().filter(|it| it.starts_with("Ended on dev")).count(), 2);
    }
}
