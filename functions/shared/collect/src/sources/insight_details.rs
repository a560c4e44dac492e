//! Who still calls the APIs that a failing insight is about.

use futures::future::join_all;

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&DESCRIBE],
        read: |cluster| read(cluster).boxed(),
        lists: &[],
        descriptions: &[SavedDescription { key: "insight", marks: &["insightStatus"], owner: None, add }],
    }),
    then: None,
    save: |snapshot, commands| {
        let describe = |id: &String| commands.call("describe-insight --cluster-name").flag("--id", id);
        undescribed(snapshot).map(|id| to_file(describe(id), &format!("insight-{}", id.replace('/', "-")))).collect()
    },
    join: |files, snapshot| {
        snapshot.insight_details.data =
            files.parts().flat_map(|(_, part)| part.data.insight_details.data.clone()).collect();
        if snapshot.insight_details.state == State::Off
            && snapshot.insights.state == State::Ok
            && undescribed(snapshot).count() == 0
        {
            snapshot.insight_details.state = State::Ok;
        }
        Ok(())
    },
    count: |_| None,
};

/// EKS has about as many kinds of insight.
const MOST_DESCRIBED: usize = 10;

static DESCRIBE: Call =
    call!("DescribeInsight", "insight", |api, args| api.describe_insight().cluster_name(args.cluster).id(args.name));

fn failing(insights: &[Insight]) -> impl Iterator<Item = &String> {
    let fails = |insight: &&Insight| insight.status.is("ERROR") || insight.status.is("WARNING");
    insights.iter().filter(fails).map(|insight| &insight.id).take(MOST_DESCRIBED)
}

fn undescribed(snapshot: &Snapshot) -> impl Iterator<Item = &String> {
    failing(&snapshot.insights.data).filter(|id| !snapshot.insight_details.data.contains_key(*id))
}

async fn read(cluster: &EksCluster<'_>) -> Write {
    let Some(insights) = cluster.insights().await.complete() else { return write(|_| ()) };
    let ids: Vec<_> = failing(insights).cloned().collect();
    let describe = |name| DESCRIBE.describe(cluster.regional, Args { name, ..Args::of(cluster.request.name) }, convert);
    let answers = join_all(ids.iter().map(|id| describe(id))).await;
    write(move |snapshot| {
        snapshot.insight_details.state = State::Ok;
        for (id, answer) in ids.into_iter().zip(answers) {
            match answer {
                Ok(apis) => drop(snapshot.insight_details.data.insert(id, apis)),
                // A refresh has replaced it since it was listed.
                Err(error) if error.is_not_found() || error.is_not_offered() => {}
                Err(error) => snapshot.insight_details.state = State::Failed(error.failure),
            }
        }
    })
}

fn convert(json: &Json) -> serde_json::Result<Vec<Deprecation>> {
    let caller = |client: &Json| Ok((client.get("userAgent")?, client.time_if_readable("lastRequestTime")));
    let deprecation = |detail: &Json| {
        Ok(Deprecation {
            usage: detail.get("usage")?,
            replaced_with: detail.text("replacedWith")?,
            callers: detail.get::<Vec<Json>>("clientStats")?.iter().map(caller).collect::<serde_json::Result<_>>()?,
        })
    };
    json.require::<String>("insightStatus/status")?;
    json.get::<Vec<Json>>("categorySpecificSummary/deprecationDetails")?.iter().map(deprecation).collect()
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    part.data.insight_details.data.insert(json.get::<Scalar>("id")?.0, convert(json)?);
    Ok(())
}
