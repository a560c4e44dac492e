# actions.json says what each function may do; this file says on what. A statement with no resource is left out.
locals {
  actions = jsondecode(file("${path.module}/actions.json"))

  shared_resources = {
    AssumeMemberRole = [for role in local.member_role[*] : "arn:${local.partition}:iam::*:role/${trim(role, "/")}"]
    UseTable         = [aws_dynamodb_table.state.arn]
    PublishMetrics   = ["*"]
    FindDueClusters  = ["${aws_dynamodb_table.state.arn}/index/due"]
    FetchSecrets     = local.route_secrets
    PublishAlerts    = concat([aws_sns_topic.alerts.arn], local.route_topics)
  }

  # "*" stands only where the action takes no resource.
  resources = {
    dispatch = merge(local.shared_resources, {
      ListClusters     = ["*"]
      ListAccounts     = local.organization ? ["*"] : []
      ListRegions      = local.all_regions ? ["arn:${local.partition}:account::${local.account}:account"] : []
      QueueJobs        = [for queue in local.read_queues : queue.arn]
      WriteLogs        = ["${local.log_group_arns.dispatch}:*"]
      ReadQueue        = [aws_sqs_queue.work["discovery"].arn, aws_sqs_queue.metrics.arn]
      KeepFailedEvents = [aws_sqs_queue.dead["events"].arn]
      UseKeys          = [local.key_arn]
    })
    check = merge(local.shared_resources, {
      ReadCatalogues  = ["*"]
      ReadClusters    = [for kind in ["addon", "cluster", "nodegroup"] : "arn:${local.partition}:eks:*:${local.account}:${kind}/*"]
      ReadEc2         = ["*"]
      CallRelays      = ["arn:${local.partition}:lambda:*:${local.account}:function:eks-vigil-relay-????????????????:*"]
      FindRelays      = ["arn:${local.partition}:eks:*:${local.account}:access-entry/*"]
      QueueDeliveries = [aws_sqs_queue.deliveries.arn, aws_sqs_queue.metrics.arn]
      RetryJobs       = [aws_sqs_queue.work["jobs"].arn]
      WriteLogs       = ["${local.log_group_arns.check}:*"]
      ReadQueue       = [aws_sqs_queue.work["jobs"].arn, aws_sqs_queue.deliveries.arn]
      UseKeys         = concat([local.key_arn], var.route_key_arns)
      JoinVpc         = var.vpc == null ? [] : ["*"]
      KeepSnapshots   = [for bucket in local.bucket_arns : "${bucket}/snapshots/*"]
    })
    report = merge(local.shared_resources, {
      ReadBucket      = flatten([for bucket in local.bucket_arns : ["${bucket}/snapshots/*", "${bucket}/memory/*"]])
      KeepReports     = flatten([for bucket in local.bucket_arns : ["${bucket}/reports/*", "${bucket}/memory/*"]])
      ListSnapshots   = local.bucket_arns
      RemoveSnapshots = [for bucket in local.bucket_arns : "${bucket}/snapshots/*"]
      PaceDigests     = [aws_dynamodb_table.state.arn]
      WriteLogs       = ["${local.log_group_arns.report}:*"]
      UseKeys         = concat([local.key_arn], var.route_key_arns)
    })
  }

  trust_lambda = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "lambda.amazonaws.com" }, Action = "sts:AssumeRole" }]
  })

  conditions = {
    PublishMetrics = { StringEquals = { "cloudwatch:namespace" = local.namespace } }
    PaceDigests    = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = ["lane:*"] } }
  }

  # Changing the network is for Lambda itself: the condition holds only on the calls that the code makes. Reads are
  # left out, since a Deny would also override any grant that the code has for them.
  deny_network_changes = {
    Sid       = "KeepCodeOffTheNetwork"
    Effect    = "Deny"
    Action    = ["ec2:AssignPrivateIpAddresses", "ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:UnassignPrivateIpAddresses"]
    Resource  = ["*"]
    Condition = { ArnEquals = { "lambda:SourceFunctionArn" = "arn:${local.partition}:lambda:${local.region}:${local.account}:function:${local.name}-check" } }
  }
}

resource "aws_iam_role" "function" {
  for_each = local.functions

  # member-account.yaml trusts these names.
  name                 = "${local.name}-${each.key}-${local.region}"
  description          = each.value.description
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
  assume_role_policy   = local.trust_lambda
}

resource "aws_iam_role_policy" "function" {
  for_each = local.functions

  name = "eks-vigil"
  role = aws_iam_role.function[each.key].id

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        for sid, actions in merge(local.actions.code[each.key], local.actions.platform[each.key]) : merge(
          { Sid = sid, Effect = "Allow", Action = actions, Resource = local.resources[each.key][sid] },
          { for name, condition in local.conditions : "Condition" => condition if name == sid },
        ) if length(local.resources[each.key][sid]) > 0
      ],
      [for _ in local.vpcs[each.key][*] : local.deny_network_changes],
    )
  })

  # A config that is refused must not take away the grants of the one that goes on running.
  depends_on = [aws_lambda_invocation.config]
}

# Lambda deletes a function's network interfaces with its role, some time after the function has left the VPC.
# Nothing here may depend on var.vpc: a security group that refers to check_role_arn is then destroyed first.
resource "aws_iam_role_policy" "vpc" {
  count = var.keep_vpc_grants ? 1 : 0

  name = "eks-vigil-vpc"
  role = aws_iam_role.function["check"].id

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Sid = "JoinVpc", Effect = "Allow", Action = local.actions.platform.check.JoinVpc, Resource = ["*"] },
      local.deny_network_changes,
    ]
  })
}
