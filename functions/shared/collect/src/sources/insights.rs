//! EKS Cluster Insights.

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST],
        read: |cluster| cluster.insights().map(Clone::clone).map(|found| write(|it| it.insights = found)).boxed(),
        lists: &[SavedList { key: "insights", mark: Some("insightStatus"), add }],
        descriptions: &[SavedDescription { key: "insight", marks: &["insightStatus"], owner: None, add }],
    }),
    then: None,
    save: |snapshot, commands| {
        unless_read(&snapshot.insights, commands.aws("list-insights --cluster-name", "insights"))
    },
    join: |files, snapshot| {
        let key = |it: &Insight| (it.name.clone(), it.category.clone(), it.kubernetes_version);
        snapshot.insights.data = files.distinct(|part| &part.insights.data, key, "an insight")?;
        Ok(())
    },
    count: |snapshot| Some((snapshot.insights.data.len(), "insight")),
};

pub(crate) static LIST: Call =
    call!(paged "ListInsights", "insights", |api, args| api.list_insights().cluster_name(args.cluster));

pub(crate) fn convert(json: &Json) -> serde_json::Result<Insight> {
    Ok(Insight {
        id: json.get::<Scalar>("id")?.0,
        name: json.require("name")?,
        category: json.get("category")?,
        kubernetes_version: json.minor("kubernetesVersion")?,
        status: json.require("insightStatus/status")?,
        reason: json.get("insightStatus/reason")?,
        refreshed_at: json.time_if_readable("lastRefreshTime"),
    })
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    convert(json).map(|it| part.data.insights.data.push(it))
}
