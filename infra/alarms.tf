# `breaching` of `periods` must reach the threshold. A sweep can straddle two periods and leave one empty, so no alarm
# on a sweep's metric needs every period.
locals {
  own_metric = { namespace = local.namespace, dimensions = { Deployment = var.deployment }, statistic = "Sum", threshold = 1 }

  # "ignore" keeps the alarm as it is when the metric stops: silence is no recovery.
  own_alarms = {
    no-checks = {
      description = "No cluster was checked in three sweeps, so no alert can be sent."
      metric      = "ChecksCompleted"
      comparison  = "LessThanThreshold"
      period      = local.sweep_seconds
      breaching   = 3
      periods     = 3
      missing     = "breaching"
    }
    blind-checks = {
      description = "Checks keep failing to read the EKS API. Findings on those clusters neither open nor resolve."
      metric      = "BlindChecks"
      period      = local.sweep_seconds
      breaching   = 3
      periods     = 4
      missing     = "ignore"
    }
    discovery-errors = {
      description = "Sweeps keep failing to list an account or region. New clusters there are not watched."
      metric      = "DiscoveryErrors"
      period      = local.sweep_seconds
      breaching   = 2
      periods     = 3
      missing     = "ignore"
    }
    set-aside = {
      description = "A destination refused a message for its content, so nobody got it. eks-vigil status shows which."
      metric      = "MessagesSetAside"
      period      = local.sweep_seconds
      breaching   = 1
      periods     = 4
      missing     = "ignore"
    }
    publish-errors = {
      description = "Messages keep failing to publish. They are kept, and sent when the route works again."
      metric      = "PublishErrors"
      period      = 300
      breaching   = 2
      periods     = 2 * var.sweep_minutes / 5 + 1
      missing     = "ignore"
    }
  }

  # SQS stops reporting on a queue that has been empty and idle for hours.
  queue_metric = { namespace = "AWS/SQS", statistic = "Maximum", period = 300, missing = "notBreaching" }

  alarms = merge(
    { for name, alarm in local.own_alarms : name => merge(local.own_metric, alarm, { runbook = name }) },
    {
      for _ in range(local.reports) : "no-report" => merge(local.own_metric, {
        description = "No report was completed in 26 hours, so the page in the bucket is old, or a digest was not sent."
        runbook     = "no-report"
        metric      = "ReportsCompleted"
        comparison  = "LessThanThreshold"
        period      = 3600
        breaching   = 26
        periods     = 26
        missing     = "breaching"
      })
    },
    {
      for name, queue in aws_sqs_queue.dead : "dead-letters-${name}" => merge(local.queue_metric, {
        description = "Work failed on every attempt and is in ${queue.name}."
        runbook     = "dead-letters"
        metric      = "ApproximateNumberOfMessagesVisible"
        dimensions  = { QueueName = queue.name }
        threshold   = 1
        breaching   = 1
        periods     = 1
      })
    },
    {
      for name, queue in aws_sqs_queue.work : "queue-age-${name}" => merge(local.queue_metric, {
        description = "Work in ${queue.name} is waiting for longer than a sweep and a retry take."
        runbook     = "queue-age"
        metric      = "ApproximateAgeOfOldestMessage"
        dimensions  = { QueueName = queue.name }
        threshold   = local.sweep_seconds + queue.visibility_timeout_seconds
        breaching   = 2
        periods     = 3
      })
    },
  )

  # CloudWatch looks past empty periods for older samples before it counts them as breaching, which delays an alarm on
  # silence. Zeros leave no period empty. An alarm on errors gets none, or silence would read as a recovery.
  zero_filled = { for name, alarm in local.alarms : name => alarm.missing == "breaching" }
}

resource "aws_cloudwatch_metric_alarm" "health" {
  for_each = local.alarms

  alarm_name          = "${local.name}-${each.key}"
  alarm_description   = "${each.value.description} Runbook: docs/runbooks.md#${each.value.runbook} in eks-vigil."
  namespace           = local.zero_filled[each.key] ? null : each.value.namespace
  metric_name         = local.zero_filled[each.key] ? null : each.value.metric
  dimensions          = local.zero_filled[each.key] ? null : each.value.dimensions
  statistic           = local.zero_filled[each.key] ? null : each.value.statistic
  period              = local.zero_filled[each.key] ? null : each.value.period
  comparison_operator = lookup(each.value, "comparison", "GreaterThanOrEqualToThreshold")
  threshold           = each.value.threshold
  datapoints_to_alarm = each.value.breaching
  evaluation_periods  = each.value.periods
  treat_missing_data  = each.value.missing
  alarm_actions       = [aws_sns_topic_policy.alarms.arn]
  ok_actions          = [aws_sns_topic_policy.alarms.arn]
  tags                = var.tags

  dynamic "metric_query" {
    for_each = local.zero_filled[each.key] ? [each.value] : []

    content {
      id = "m1"

      metric {
        namespace   = metric_query.value.namespace
        metric_name = metric_query.value.metric
        dimensions  = metric_query.value.dimensions
        stat        = metric_query.value.statistic
        period      = metric_query.value.period
      }
    }
  }

  dynamic "metric_query" {
    for_each = local.zero_filled[each.key] ? [each.value] : []

    content {
      id          = "filled"
      label       = metric_query.value.metric
      expression  = "IF(EPOCH(m1) < ${local.created_at[each.key]}, 1, FILL(m1, 0))"
      return_data = true
    }
  }
}

# Silence counts only from when its alarm was made, or every new installation would begin in alarm.
resource "terraform_data" "created" {
  for_each = { for name, is_filled in local.zero_filled : name => name if is_filled }

  input = timestamp()

  lifecycle {
    ignore_changes = [input]
  }
}

# Terraform has no Unix time. A year is taken to begin in March, so that its leap day comes last.
locals {
  created_parts = { for name, created in terraform_data.created : name => {
    year    = formatdate("YYYY", created.input) - (formatdate("M", created.input) < 3 ? 1 : 0)
    month   = (formatdate("M", created.input) + 9) % 12
    day     = formatdate("D", created.input)
    minutes = formatdate("h", created.input) * 60 + formatdate("m", created.input)
  } }
  created_at = { for name, it in local.created_parts : name => 60 * it.minutes + 86400 * (
    floor(it.year * 365.25) - floor(it.year / 100) + floor(it.year / 400) + floor((153 * it.month + 2) / 5) + it.day - 719469
  ) }
}

# Publish succeeds even when a topic has no confirmed subscription, or SNS has suspended them all.
resource "aws_cloudwatch_metric_alarm" "undelivered" {
  for_each = merge({ for name in var.alarm_on_topics : name => name }, { alerts = aws_sns_topic.alerts.name })

  alarm_name          = "${local.name}-undelivered-${each.key}"
  alarm_description   = "The topic ${each.value} takes messages and delivers none. Runbook: docs/runbooks.md#undelivered in eks-vigil."
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  datapoints_to_alarm = 1
  evaluation_periods  = 1
  treat_missing_data  = "ignore"
  alarm_actions       = [aws_sns_topic_policy.alarms.arn]
  ok_actions          = [aws_sns_topic_policy.alarms.arn]
  tags                = var.tags

  dynamic "metric_query" {
    for_each = { taken = "NumberOfMessagesPublished", delivered = "NumberOfNotificationsDelivered", filtered = "NumberOfNotificationsFilteredOut" }

    content {
      id = metric_query.key

      metric {
        namespace   = "AWS/SNS"
        metric_name = metric_query.value
        dimensions  = { TopicName = each.value }
        stat        = "Sum"
        period      = 3600
      }
    }
  }

  # An hour without messages has no value, and so leaves the alarm as it is.
  metric_query {
    id          = "lost"
    label       = "Took messages and delivered none"
    expression  = "IF(taken > 0, FILL(delivered, 0) + FILL(filtered, 0) == 0)"
    return_data = true
  }
}

# No OK action: the metric falls back to zero at once, while the finding is still open.
resource "aws_cloudwatch_metric_alarm" "new_pages" {
  alarm_name          = "${local.name}-new-pages"
  alarm_description   = "A critical finding was just announced on an EKS cluster. Runbook: docs/runbooks.md#new-pages in eks-vigil."
  namespace           = local.namespace
  metric_name         = "NewPages"
  dimensions          = local.own_metric.dimensions
  statistic           = "Sum"
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  treat_missing_data  = "notBreaching"
  alarm_actions       = var.new_pages_actions == null ? [aws_sns_topic_policy.alarms.arn] : var.new_pages_actions
  tags                = var.tags

  # One of three, so that a sample still counts when it arrives after its minute was judged.
  period              = 60
  datapoints_to_alarm = 1
  evaluation_periods  = 3
}
