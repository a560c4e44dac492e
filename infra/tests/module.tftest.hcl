mock_provider "aws" {
  source = "./tests/mocks"
}

override_resource {
  target = aws_sns_topic.alarms
  values = { arn = "arn:aws:sns:eu-west-1:111122223333:alarms" }
}

variables {
  packages = "s3://releases/eks-vigil/v1/"
}

run "defaults" {
  assert {
    condition     = aws_lambda_function.this["check"].s3_bucket == "releases" && aws_lambda_function.this["check"].s3_key == "eks-vigil/v1/eks-vigil-check.zip"
    error_message = "The zip is not looked for under the prefix."
  }

  assert {
    condition = alltrue([for function in aws_lambda_function.this :
      function.environment[0].variables.VIGIL_CONFIG == "/opt/vigil.toml" && function.layers == tolist([aws_lambda_layer_version.config.arn])
    ])
    error_message = "A function is not pointed at the file in the config layer."
  }

  assert {
    condition = (
      aws_sqs_queue.work["jobs"].visibility_timeout_seconds >= 6 * aws_lambda_function.this["check"].timeout &&
      aws_sqs_queue.work["discovery"].visibility_timeout_seconds >= 6 * aws_lambda_function.this["dispatch"].timeout
    )
    error_message = "A message could come back while its function still runs."
  }

  assert {
    condition = alltrue([for name, queue in aws_sqs_queue.work :
      queue.fifo_queue == (name == "jobs") && aws_sqs_queue.dead[name].fifo_queue == queue.fifo_queue
    ])
    error_message = "The job queue is FIFO and discovery is not, and SQS wants a dead-letter queue of the same kind."
  }

  assert {
    condition     = aws_sqs_queue.deliveries.fifo_queue && aws_lambda_event_source_mapping.deliveries.batch_size == 1
    error_message = "One route's delivery job could wait for another's."
  }

  assert {
    condition = toset(concat(
      [for queue in concat(values(aws_sqs_queue.work), values(aws_sqs_queue.dead), [aws_sqs_queue.deliveries, aws_sqs_queue.metrics]) : queue.kms_master_key_id],
      [for group in aws_cloudwatch_log_group.function : group.kms_key_id],
      [aws_sns_topic.alerts.kms_master_key_id, aws_sns_topic.alarms.kms_master_key_id],
      [aws_dynamodb_table.state.server_side_encryption[0].kms_key_arn],
    )) == toset([aws_kms_key.this[0].arn])
    error_message = "Something is not encrypted with the key."
  }

  assert {
    condition = length(setsubtract(["cloudwatch.amazonaws.com", "events.amazonaws.com"], flatten([
      for statement in jsondecode(aws_kms_key.this[0].policy).Statement : statement.Principal.Service
      if try(contains(statement.Action, "kms:GenerateDataKey*") && contains(statement.Action, "kms:Decrypt"), false)
    ]))) == 0
    error_message = "Alarms cannot publish to the encrypted topic, or EventBridge cannot write a dead letter."
  }

  assert {
    condition = toset(flatten([for policy in aws_iam_role_policy.function : [
      for statement in jsondecode(policy.policy).Statement : statement.Action if contains(statement.Resource, "*")
    ]])) == toset(["cloudwatch:PutMetricData", "ec2:DescribeInstanceImageMetadata", "ec2:DescribeLaunchTemplateVersions", "ec2:DescribeSubnets", "eks:DescribeAddonVersions", "eks:DescribeClusterVersions", "eks:ListClusters"])
    error_message = "An action that takes a resource is granted on all of them."
  }

  assert {
    condition     = alltrue([for policy in concat(values(aws_iam_role_policy.function), aws_iam_role_policy.vpc) : !can(regex("\"(sts:|organizations:|account:|ec2:\\w+NetworkInterface)", policy.policy))])
    error_message = "One account outside a VPC needs no fleet or network action."
  }

  assert {
    condition     = length(aws_cloudwatch_event_bus_policy.fleet) == 0
    error_message = "The bus is open to others though nobody asked."
  }

  assert {
    condition     = aws_cloudwatch_event_target.dispatch["tick"].input == "{\"vigil\":\"tick\"}" && aws_cloudwatch_event_target.dispatch["sweep"].input == null
    error_message = "The tick sends its marker, and the sweep the plain Scheduled Event."
  }
}

run "alarms" {
  variables {
    sweep_minutes = 60
  }

  assert {
    condition = { for name, alarm in aws_cloudwatch_metric_alarm.health : name => alarm.treat_missing_data } == {
      no-checks              = "breaching"
      no-report              = "breaching"
      blind-checks           = "ignore"
      discovery-errors       = "ignore"
      publish-errors         = "ignore"
      set-aside              = "ignore"
      dead-letters-discovery = "notBreaching"
      dead-letters-events    = "notBreaching"
      dead-letters-jobs      = "notBreaching"
      queue-age-discovery    = "notBreaching"
      queue-age-jobs         = "notBreaching"
    }
    error_message = "An alarm is missing, or takes silence the wrong way."
  }

  assert {
    condition = alltrue([for alarm in aws_cloudwatch_metric_alarm.health :
      alarm.period * alarm.evaluation_periods >= alarm.datapoints_to_alarm * 3600 if alarm.namespace == "EksVigil"
    ])
    error_message = "An alarm wants more breaches than its window holds sweeps."
  }

  assert {
    condition = alltrue([for alarm in aws_cloudwatch_metric_alarm.health :
      [for query in alarm.metric_query : strcontains(query.expression, "FILL(m1, 0)") if query.return_data == true] == [for _ in range(alarm.treat_missing_data == "breaching" ? 1 : 0) : true]
    ])
    error_message = "An alarm on silence is late without zeros, and any other would take them for a recovery."
  }

  assert {
    condition = alltrue([for name in ["no-checks", "no-report"] : anytrue([for query in aws_cloudwatch_metric_alarm.health[name].metric_query :
      try(timeadd("1970-01-01T00:00:00Z", "${regex("^IF\\(EPOCH\\(m1\\) < ([0-9]+), 1,", query.expression)[0]}s"), "") == formatdate("YYYY-MM-DD'T'hh:mm:00Z", terraform_data.created[name].input)
    ])])
    error_message = "The time before the installation would count as silence."
  }

  assert {
    condition = [for alarm in [aws_cloudwatch_metric_alarm.health["no-checks"]] : flatten([
      [for query in alarm.metric_query : [for series in query.metric : [query.id, series.metric_name, series.stat, series.period]]],
      alarm.comparison_operator, alarm.threshold, alarm.datapoints_to_alarm, alarm.evaluation_periods,
    ])] == [["m1", "ChecksCompleted", "Sum", 3600, "LessThanThreshold", 1, 3, 3]]
    error_message = "no-checks does not fire on exactly three sweeps without a check."
  }

  assert {
    condition     = alltrue([for alarm in aws_cloudwatch_metric_alarm.health : alarm.alarm_actions == toset([aws_sns_topic.alarms.arn])])
    error_message = "An alarm does not go to the alarm topic."
  }

  assert {
    condition     = aws_cloudwatch_metric_alarm.new_pages.statistic == "Sum" && length(coalesce(aws_cloudwatch_metric_alarm.new_pages.ok_actions, [])) == 0
    error_message = "An OK from the NewPages alarm would resolve a page whose finding is still open."
  }

  assert {
    condition = alltrue([for alarm in concat(values(aws_cloudwatch_metric_alarm.health), values(aws_cloudwatch_metric_alarm.undelivered), [aws_cloudwatch_metric_alarm.new_pages]) :
      strcontains(file("../docs/runbooks.md"), "\n## ${regex("runbooks.md#([a-z-]+)", alarm.alarm_description)[0]}\n")
    ])
    error_message = "An alarm has no runbook."
  }

  assert {
    condition = alltrue([for action in concat(
      [for command in regexall("\\baws ([a-z0-9]+) ([a-z-]+)", file("../docs/runbooks.md")) : "${command[0]}:${replace(title(command[1]), "-", "")}"],
      ["logs:StartQuery"],
      [for group in aws_cloudwatch_log_group.function : "kms:Decrypt" if group.kms_key_id != null],
    ) : strcontains(file("../docs/runbooks.md"), "`${action}")])
    error_message = "A runbook's command or query needs a grant that the page does not name."
  }
}

run "permissions_follow_the_config" {
  variables {
    route_key_arns = ["arn:aws:kms:us-east-1:444455556666:key/theirs"]
    event_senders  = { organization_id = "o-abcdefghij", account_ids = ["444455556666"] }
    config         = <<-TOML
      route = [{ name = "#ops", topic = 'arn:aws:sns:us-east-1:444455556666:ops' }] # topic = "arn:aws:sns:us-east-1:444455556666:old"

      [fleet]
      organization = true
      all_regions  = true
      # role_name = "Administrator"
      "role_name" = "audit/reader" # it's quoted
    TOML
  }

  assert {
    condition = [for statement in jsondecode(aws_iam_role_policy.function["check"].policy).Statement : statement.Resource if statement.Sid == "PublishAlerts"] == [
      [aws_sns_topic.alerts.arn, "arn:aws:sns:us-east-1:444455556666:ops"]
    ]
    error_message = "check must publish to the default topic and the route's, and not to one in a comment."
  }

  assert {
    condition = alltrue([for name in ["dispatch", "check"] :
      [for statement in jsondecode(aws_iam_role_policy.function[name].policy).Statement : statement.Resource if statement.Sid == "AssumeMemberRole"] == [["arn:aws:iam::*:role/audit/reader"]]
    ])
    error_message = "Both functions must assume the configured role, and no other."
  }

  assert {
    condition     = alltrue([for action in ["organizations:ListAccounts", "account:ListRegions"] : strcontains(aws_iam_role_policy.function["dispatch"].policy, action)])
    error_message = "dispatch cannot find the accounts or the regions."
  }

  assert {
    condition     = strcontains(aws_iam_role_policy.function["check"].policy, "key/theirs") && !strcontains(aws_iam_role_policy.function["dispatch"].policy, "key/theirs")
    error_message = "A route's key is for check alone."
  }

  assert {
    condition = [for statement in jsondecode(aws_cloudwatch_event_bus_policy.fleet[0].policy).Statement : [statement.Principal, try(statement.Condition, null)]] == [
      ["*", { StringEquals = { "aws:PrincipalOrgID" = "o-abcdefghij" } }],
      [{ AWS = ["arn:aws:iam::444455556666:root"] }, null],
    ]
    error_message = "The bus must take events from the organization and the account, and from nobody else."
  }
}

run "listed_accounts" {
  variables {
    config = "fleet.accounts = [\"444455556666\"]\r\nfleet.role_name = 'member'\r\nfleet.organization = false\r\n"
  }

  assert {
    condition     = output.member_parameters.ForwardEvents == "false"
    error_message = "Members would make rules that the bus refuses, and their stacks would roll back."
  }

  assert {
    condition     = strcontains(aws_iam_role_policy.function["check"].policy, ":role/member\"") && output.member_parameters.RoleName == "member"
    error_message = "The policy and the template's parameters must name the config's role."
  }

  assert {
    condition     = !strcontains(aws_iam_role_policy.function["dispatch"].policy, "organizations:")
    error_message = "Listed accounts need no Organizations call."
  }
}

run "the_member_template_fits" {
  variables {
    deployment = "blue"
  }

  assert {
    condition = [
      for principal in slice(yamldecode(output.member_template).Resources.MemberRole.Properties.AssumeRolePolicyDocument.Statement[0].Condition.ArnLike["aws:PrincipalArn"], 0, 2) :
      replace(replace(split(":role/", principal["Fn::Sub"])[1], "$${Deployment}", output.member_parameters.Deployment), "$${HubRegion}", output.member_parameters.HubRegion)
    ] == [aws_iam_role.function["check"].name, aws_iam_role.function["dispatch"].name]
    error_message = "The member role does not trust the functions' roles."
  }

  assert {
    condition = {
      for id, resource in yamldecode(output.member_template).Resources : lower(trimprefix(id, "Forward")) => [
        jsonencode(resource.Properties.EventPattern),
        replace(split(":event-bus/", resource.Properties.Targets[0].Arn["Fn::Sub"])[1], "$${Deployment}", output.member_parameters.Deployment),
      ] if resource.Type == "AWS::Events::Rule"
      } == {
      for name, rule in aws_cloudwatch_event_rule.this : trimprefix(name, "forwarded-") => [rule.event_pattern, rule.event_bus_name]
      if startswith(name, "forwarded-")
    }
    error_message = "Members forward other events, or to another bus, than the installation listens for."
  }
}

run "in_a_vpc_with_a_key_of_ones_own" {
  variables {
    vpc                 = { subnet_ids = ["subnet-1"], security_group_ids = ["sg-1"] }
    kms_key             = { arn = "arn:aws:kms:eu-west-1:111122223333:key/mine" }
    reserve_concurrency = true
  }

  assert {
    condition     = length(aws_lambda_function.this["check"].vpc_config) == 1 && length(aws_lambda_function.this["dispatch"].vpc_config) == 0
    error_message = "Only check belongs in the VPC."
  }

  assert {
    condition     = [for statement in jsondecode(aws_iam_role_policy.function["check"].policy).Statement : statement.Effect if contains(statement.Action, "ec2:CreateNetworkInterface")] == ["Allow", "Deny"]
    error_message = "Lambda may make network interfaces, and the code may not."
  }

  assert {
    condition = alltrue(flatten([for statement in jsondecode(aws_iam_role_policy.function["check"].policy).Statement : [
      for action in statement.Action : !startswith(action, "ec2:Describe") && can(statement.Condition.ArnEquals["lambda:SourceFunctionArn"])
    ] if statement.Effect == "Deny"]))
    error_message = "A Deny keeps the code from a read, or holds for Lambda itself."
  }

  assert {
    condition     = output.bucket_name == null && length(aws_kms_key.this) == 0 && aws_sns_topic.alerts.kms_master_key_id == var.kms_key.arn
    error_message = "The given key is not the one used, or is asked to cover a log group that its policy may not name."
  }

  assert {
    condition = alltrue([for name, function in aws_lambda_function.this :
      function.reserved_concurrent_executions >= aws_lambda_event_source_mapping.queue[name].scaling_config[0].maximum_concurrency
    ])
    error_message = "A queue that outruns the reserved concurrency is throttled into dead letters."
  }

  assert {
    condition = aws_lambda_function.this["check"].reserved_concurrent_executions >= sum([
      for it in [aws_lambda_event_source_mapping.queue["check"], aws_lambda_event_source_mapping.deliveries] : it.scaling_config[0].maximum_concurrency
    ])
    error_message = "Deliveries that wait for a route could take the room of the checks."
  }

  assert {
    condition     = [for it in [aws_lambda_event_source_mapping.queue["check"]] : [it.batch_size, it.scaling_config[0].maximum_concurrency]] == [[5, 2]]
    error_message = "Ten checks at once are not two invocations of five."
  }
}

run "the_report" {
  assert {
    condition = (
      one(aws_s3_bucket_server_side_encryption_configuration.reports[0].rule).apply_server_side_encryption_by_default[0].kms_master_key_id == aws_kms_key.this[0].arn &&
      aws_lambda_function.this["check"].environment[0].variables.VIGIL_BUCKET == output.bucket_name
    )
    error_message = "check does not write to the encrypted bucket."
  }

  assert {
    condition     = !can(regex("\"(eks|sts|ec2|lambda):", aws_iam_role_policy.function["report"].policy))
    error_message = "The report function needs no access to any cluster."
  }
}

run "after_leaving_a_vpc" {
  variables {
    keep_vpc_grants = true
  }

  assert {
    condition = (
      length(aws_lambda_function.this["check"].vpc_config) == 0 &&
      aws_iam_role_policy.vpc[0].role == aws_iam_role.function["check"].id &&
      [for statement in jsondecode(aws_iam_role_policy.vpc[0].policy).Statement : statement.Effect if contains(statement.Action, "ec2:DeleteNetworkInterface")] == ["Allow", "Deny"]
    )
    error_message = "Lambda may still delete its network interfaces, and the code may not."
  }
}

run "refuses_bad_input" {
  command = plan

  variables {
    architecture      = "amd64"
    deployment        = "My Fleet"
    config            = "config/vigil.toml"
    sweep_minutes     = 7
    check_concurrency = 1
    event_senders     = {}
    vpc               = { subnet_ids = [], security_group_ids = [] }
    member_role_name  = "*"
    route_topic_arns  = ["arn:aws:sns:us-east-1:444455556666:*"]
  }

  expect_failures = [
    var.architecture, var.deployment, var.config, var.sweep_minutes, var.check_concurrency, var.event_senders, var.vpc,
    var.member_role_name, var.route_topic_arns,
  ]
}

run "names_a_missing_zip" {
  command = plan

  variables {
    packages = "no-such-folder"
  }

  expect_failures = [aws_lambda_function.config]
}
