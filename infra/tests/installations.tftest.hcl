mock_provider "aws" {
  source = "./tests/mocks"
}

variables {
  packages = "s3://releases/v1"
  tags     = { team = "platform" }
}

# The longest deployment name in a region with a long name. The provider refuses a name that is too long.
run "govcloud" {
  variables {
    deployment = "abcdefghijklmnopqrstuvwx"
    config     = "[fleet]\norganization = true\nall_regions = true\nrole_name = \"member\"\n"
  }

  override_data {
    target = data.aws_partition.current
    values = { partition = "aws-us-gov", dns_suffix = "amazonaws.com" }
  }

  override_data {
    target = data.aws_region.current
    values = { region = "us-gov-east-1" }
  }

  assert {
    condition = alltrue([for name in flatten([
      [for each in aws_cloudwatch_event_rule.this : each.name],
      [for each in aws_cloudwatch_log_group.function : each.name],
      [for each in aws_cloudwatch_metric_alarm.health : each.alarm_name],
      [for each in aws_iam_role.function : each.name],
      [for each in aws_lambda_function.this : each.function_name],
      [for each in aws_sqs_queue.dead : each.name],
      [for each in aws_sqs_queue.work : each.name],
      aws_cloudwatch_dashboard.fleet.dashboard_name,
      aws_cloudwatch_event_bus.fleet.name,
      aws_cloudwatch_metric_alarm.new_pages.alarm_name,
      aws_dynamodb_table.state.name,
      aws_kms_alias.this[0].name,
      aws_lambda_layer_version.config.layer_name,
      aws_s3_bucket.config.bucket_prefix,
      aws_sns_topic.alarms.name,
      aws_sns_topic.alerts.name,
      aws_sqs_queue.deliveries.name,
    ]) : strcontains(name, var.deployment)])
    error_message = "Two installations in one region would collide on a name."
  }

  assert {
    condition = alltrue([for name in concat([for role in aws_iam_role.function : role.name], [aws_cloudwatch_dashboard.fleet.dashboard_name]) :
      endswith(name, "us-gov-east-1")
    ])
    error_message = "Installations in two regions would collide on a name that is global."
  }

  assert {
    condition = alltrue([for series in flatten([for alarm in aws_cloudwatch_metric_alarm.health : [alarm, [for query in alarm.metric_query : query.metric]]]) :
      series.dimensions == tomap({ Deployment = var.deployment }) if series.namespace == "EksVigil"
    ])
    error_message = "An alarm would read another installation's metric."
  }

  # The mocks' own ARNs are the only ones in eu-west-1.
  assert {
    condition = toset([for arn in regexall("arn:([a-z-]+):[a-z0-9]+:([^:]*):", join("", concat(
      [for policy in aws_iam_role_policy.function : policy.policy], [aws_kms_key.this[0].policy, aws_sns_topic_policy.alarms.policy],
    ))) : arn[0] if arn[1] != "eu-west-1"]) == toset(["aws-us-gov"])
    error_message = "A policy names another partition."
  }

  assert {
    condition     = alltrue([for name, mapping in aws_lambda_event_source_mapping.queue : length(mapping.tags) == 0 && aws_lambda_function.this[name].tags == tomap(var.tags)])
    error_message = "Here a function takes tags, and its event source mapping does not."
  }
}

run "china" {
  override_data {
    target = data.aws_partition.current
    values = { partition = "aws-cn", dns_suffix = "amazonaws.com.cn" }
  }

  override_data {
    target = data.aws_service_principal.logs
    values = { suffix = "amazonaws.com.cn" }
  }

  override_data {
    target = data.aws_region.current
    values = { region = "cn-northwest-1" }
  }

  assert {
    condition     = strcontains(aws_kms_key.this[0].policy, "\"logs.cn-northwest-1.amazonaws.com.cn\"") && !strcontains(aws_kms_key.this[0].policy, "arn:aws:")
    error_message = "CloudWatch Logs cannot use the key in China."
  }

  assert {
    condition     = alltrue([for name, mapping in aws_lambda_event_source_mapping.queue : length(mapping.tags) == 0 && aws_lambda_function.this[name].tags == tomap(var.tags)])
    error_message = "Here a function takes tags, and its event source mapping does not."
  }
}

run "commercial" {
  assert {
    condition     = alltrue([for mapping in aws_lambda_event_source_mapping.queue : mapping.tags == tomap(var.tags)])
    error_message = "An event source mapping has lost its tags."
  }
}
