locals {
  # Each check adds one sample to a gauge, so its Sum means nothing.
  charts = [
    { title = "Findings on the worst cluster", statistic = "Maximum", metrics = ["CriticalFindings", "WarningFindings"] },
    { title = "Drift on the worst cluster", statistic = "Maximum", metrics = ["NodeSkew", "SelfManagedAddons", "PlatformVersionLag"] },
    { title = "Critical findings announced", statistic = "Sum", metrics = ["NewPages"] },
    { title = "Clusters found and checked", statistic = "Sum", metrics = ["ClustersDiscovered", "ChecksCompleted"] },
    { title = "What could not be read or sent", statistic = "Sum", metrics = ["BlindChecks", "FailedSources", "DiscoveryErrors", "PublishErrors", "MessagesSetAside"] },
  ]

  # These need the per-cluster metrics.
  rankings = [
    { title = "Most critical findings", metrics = ["CriticalFindings"] },
    { title = "Most warnings", metrics = ["WarningFindings"] },
    { title = "Widest node skew, in minors", metrics = ["NodeSkew"] },
    { title = "Most self-managed add-ons", metrics = ["SelfManagedAddons"] },
    { title = "Furthest behind in platform version", metrics = ["PlatformVersionLag"] },
  ]

  # The report function publishes these once a day.
  daily = { period = 86400, start = "-P30D", end = "P0D", view = "timeSeries" }
  daily_charts = [
    { title = "Clusters in extended support", statistic = "Maximum", metrics = ["ExtendedSupportClusters"] },
    { title = "Extended support, dollars a month", statistic = "Maximum", metrics = ["ExtendedSupportMonthlyCost"] },
    { title = "Fewest days to a forced upgrade", statistic = "Minimum", metrics = ["DaysToForcedUpgrade"] },
    { title = "Reports made, and snapshots not written", statistic = "Sum", metrics = ["ReportsCompleted", "SnapshotErrors"] },
  ]
  searches = [
    { title = "Clusters by minor", dimension = "Version", metrics = ["Clusters"] },
    { title = "The rollout by stage", dimension = "Stage", metrics = ["StageClusters", "StageDone", "StageLate"] },
  ]

  panels = concat(
    [for chart in local.searches : merge(local.daily, {
      title = chart.title
      stat  = "Maximum"
      metrics = [for metric in chart.metrics : [{
        id         = lower(metric)
        expression = "SEARCH('{${local.namespace},Deployment,${chart.dimension}} MetricName=\"${metric}\" Deployment=\"${var.deployment}\"', 'Maximum', 86400)"
      }]]
    }) if local.reports == 1],
    [for chart in local.daily_charts : merge(local.daily, {
      title   = chart.title
      stat    = chart.statistic
      metrics = [for metric in chart.metrics : [local.namespace, metric, "Deployment", var.deployment]]
    }) if local.reports == 1],
    [for chart in local.charts : {
      title   = chart.title
      view    = "timeSeries"
      stat    = chart.statistic
      metrics = [for metric in chart.metrics : [local.namespace, metric, "Deployment", var.deployment]]
    }],
    [{
      title   = "Seconds that the oldest job has waited"
      view    = "timeSeries"
      stat    = "Maximum"
      metrics = [for queue in local.read_queues : ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", queue.name]]
    }],
    [for ranking in local.rankings : {
      title  = ranking.title
      view   = "timeSeries"
      stat   = "Maximum"
      legend = { position = "right" }
      metrics = [for metric in ranking.metrics : [{
        id = "worst"
        expression = join(" ", [
          "SELECT MAX(\"${metric}\")",
          "FROM SCHEMA(\"${local.namespace}\", \"Account\", \"Cluster\", \"Deployment\", \"Region\")",
          "WHERE \"Deployment\" = '${var.deployment}'",
          "GROUP BY \"Cluster\", \"Account\", \"Region\" ORDER BY MAX() DESC LIMIT 10",
        ])
      }]]
    }],
  )
}

resource "aws_cloudwatch_dashboard" "fleet" {
  dashboard_name = "${local.name}-${local.region}"

  dashboard_body = jsonencode({
    start          = "-PT3H"
    periodOverride = "inherit"
    widgets = concat(
      [{
        type   = "alarm"
        width  = 24
        height = 3
        properties = {
          title  = "Can eks-vigil see and speak? While one of these is in alarm, the charts below may be incomplete"
          sortBy = "stateUpdatedTimestamp"
          alarms = [for alarm in concat(values(aws_cloudwatch_metric_alarm.health), values(aws_cloudwatch_metric_alarm.undelivered)) : alarm.arn]
        }
      }],
      [for panel in local.panels : {
        type       = "metric"
        width      = can(panel.legend) ? 12 : 8
        height     = 6
        properties = merge({ region = local.region, period = local.sweep_seconds, yAxis = { left = { min = 0 } } }, panel)
      }],
    )
  })
}
