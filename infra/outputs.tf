output "alert_topic_arn" {
  description = "The default route: subscribe to it for alerts."
  value       = aws_sns_topic.alerts.arn
}

output "alarm_topic_arn" {
  description = "Where eks-vigil's own alarms go. Unless somebody subscribes, its failures go unnoticed."
  value       = aws_sns_topic.alarms.arn
}

output "check_role_arn" {
  description = "The principal of the access entry on each cluster in this account."
  value       = aws_iam_role.function["check"].arn

  # What refers to the role is destroyed while Lambda can still delete its network interfaces.
  depends_on = [aws_iam_role_policy.vpc]
}

output "dispatch_role_arn" {
  description = "The role that lists accounts, regions and clusters."
  value       = aws_iam_role.function["dispatch"].arn
}

output "function_names" {
  description = "The name of each function."
  value       = { for name, function in aws_lambda_function.this : name => function.function_name }
}

output "table_name" {
  description = "The state table, for --table or VIGIL_TABLE."
  value       = aws_dynamodb_table.state.name
}

output "bucket_name" {
  description = "The bucket of snapshots and reports, for --bucket or VIGIL_BUCKET. null without the report."
  value       = one(aws_s3_bucket.reports[*].id)
}

output "config_uri" {
  description = "A copy in S3 of the config that the functions run on."
  value       = "s3://${aws_s3_bucket.config.id}/${local.config_file}"
}

output "key_arn" {
  description = "The KMS key of the topics, queues, table and logs."
  value       = local.key_arn
}

output "event_bus_arn" {
  description = "The bus that other accounts and regions forward EKS events to."
  value       = aws_cloudwatch_event_bus.fleet.arn
}

output "dashboard_name" {
  description = "The CloudWatch dashboard."
  value       = aws_cloudwatch_dashboard.fleet.dashboard_name
}

output "member_template" {
  description = "The text of member-account.yaml, for a StackSet."
  value       = file("${path.module}/member-account.yaml")
}

output "member_parameters" {
  description = "The parameters that tie member-account.yaml to this installation. Add ExternalId if the config has one."
  value = {
    HubAccountId  = local.account
    HubRegion     = local.region
    HomeRegion    = local.region
    Deployment    = var.deployment
    RoleName      = local.member_role
    ForwardEvents = tostring(var.event_senders != null)
  }

  # EventBridge checks the bus's policy when a rule is made, and a config that is refused must change no member.
  depends_on = [aws_cloudwatch_event_bus_policy.fleet, aws_lambda_invocation.config]
}
