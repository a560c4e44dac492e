locals {
  # The checks in one invocation share its wait, its pacing of EKS calls and one call to CloudWatch. There are at least
  # two invocations, which is Lambda's minimum, so one slow cluster never holds up the queue.
  check_batch = min(10, floor(var.check_concurrency / 2))

  # How many routes can be waited for at once, apart from the checks.
  delivery_concurrency = 10

  # Each function takes `concurrency` batches from its queue at once. `spare` is room beside that, for its other work.
  all_functions = {
    dispatch = {
      description = "Turns EKS events, the sweep and the tick into one job per cluster"
      queue       = "discovery"
      memory      = 256
      timeout     = 300
      batch       = 10
      concurrency = 2
      spare       = 7
    }
    check = {
      description = "Checks clusters, then publishes their alerts and metrics"
      queue       = "jobs"
      memory      = var.check_memory_mb
      timeout     = 60
      batch       = local.check_batch
      concurrency = floor(var.check_concurrency / local.check_batch)
      spare       = local.delivery_concurrency
    }
    report = {
      description = "Writes the daily report, and sends the weekly digests"
      queue       = null
      memory      = 512
      timeout     = 600
      batch       = 1
      concurrency = 1
      spare       = 0
    }
  }
  functions = { for name, function in local.all_functions : name => function if name != "report" || local.reports == 1 }

  # Apart from the above, so that the roles do not depend on the security groups, and can be destroyed after them.
  vpcs = { dispatch = null, check = var.vpc, report = null }

  log_group_arns = {
    for function in ["dispatch", "check", "report"] :
    function => "arn:${local.partition}:logs:${local.region}:${local.account}:log-group:/aws/lambda/${local.name}-${function}"
  }

  # GovCloud has no tags on a mapping, and China has refused them too.
  mapping_tags = contains(["aws-us-gov", "aws-cn"], local.partition) ? {} : var.tags

  in_s3 = startswith(local.packages, "s3://")
  zips  = { for function in keys(local.functions) : function => "${trimsuffix(local.packages, "/")}/eks-vigil-${function}.zip" }
  code = { for function, zip in local.zips : function => {
    filename  = local.in_s3 ? null : zip
    hash      = local.in_s3 ? null : try(filebase64sha256(zip), null)
    s3_bucket = local.in_s3 ? regex("^s3://([^/]+)/", zip)[0] : null
    s3_key    = local.in_s3 ? regex("^s3://[^/]+/(.+)$", zip)[0] : null
  } }
  missing_zips = local.in_s3 ? [] : [for zip in local.zips : zip if !fileexists(zip)]
}

resource "aws_cloudwatch_log_group" "function" {
  for_each = local.functions

  name              = "/aws/lambda/${local.name}-${each.key}"
  retention_in_days = var.log_retention_days
  kms_key_id        = local.key_arn
  tags              = var.tags
}

resource "aws_lambda_function" "this" {
  for_each = local.functions

  function_name = "${local.name}-${each.key}"
  description   = each.value.description
  role          = aws_iam_role.function[each.key].arn
  runtime       = "provided.al2023"
  handler       = "bootstrap"
  architectures = [local.architecture]
  memory_size   = each.value.memory
  timeout       = each.value.timeout
  layers        = [aws_lambda_layer_version.config.arn]
  tags          = var.tags

  filename         = local.code[each.key].filename
  source_code_hash = local.code[each.key].hash
  s3_bucket        = local.code[each.key].s3_bucket
  s3_key           = local.code[each.key].s3_key

  reserved_concurrent_executions = var.reserve_concurrency ? each.value.concurrency + each.value.spare : -1

  environment {
    variables = merge({
      VIGIL_CONFIG              = "/opt/${local.config_file}"
      VIGIL_DELIVERY_QUEUE_URL  = aws_sqs_queue.deliveries.url
      VIGIL_DEPLOYMENT          = var.deployment
      VIGIL_DISCOVERY_QUEUE_URL = aws_sqs_queue.work["discovery"].url
      VIGIL_METRICS_QUEUE_URL   = aws_sqs_queue.metrics.url
      VIGIL_QUEUE_URL           = aws_sqs_queue.work["jobs"].url
      VIGIL_TABLE               = aws_dynamodb_table.state.name
      VIGIL_TOPIC_ARN           = aws_sns_topic.alerts.arn
    }, { for it in aws_s3_bucket_server_side_encryption_configuration.reports : "VIGIL_BUCKET" => it.bucket }, var.environment)
  }

  dynamic "vpc_config" {
    for_each = local.vpcs[each.key][*]

    content {
      subnet_ids         = vpc_config.value.subnet_ids
      security_group_ids = vpc_config.value.security_group_ids
    }
  }

  # Lambda checks the role's VPC permissions when it makes the function, and needs them again to remove it.
  depends_on = [aws_cloudwatch_log_group.function, aws_iam_role_policy.function]
}

resource "aws_lambda_event_source_mapping" "queue" {
  for_each = { for name, function in local.functions : name => function if name != "report" }

  event_source_arn        = aws_sqs_queue.work[each.value.queue].arn
  function_name           = aws_lambda_function.this[each.key].arn
  batch_size              = each.value.batch
  function_response_types = ["ReportBatchItemFailures"]

  # Without a window, a standard queue gives small batches. A FIFO queue cannot have one.
  maximum_batching_window_in_seconds = local.queues[each.value.queue].fifo ? null : 1

  tags = local.mapping_tags

  scaling_config {
    maximum_concurrency = each.value.concurrency
  }
}

resource "aws_lambda_event_source_mapping" "deliveries" {
  event_source_arn        = aws_sqs_queue.deliveries.arn
  function_name           = aws_lambda_function.this["check"].arn
  function_response_types = ["ReportBatchItemFailures"]
  tags                    = local.mapping_tags

  # In a batch, one route's job would wait for another's.
  batch_size = 1

  scaling_config {
    maximum_concurrency = local.delivery_concurrency
  }
}

resource "aws_lambda_event_source_mapping" "metrics" {
  event_source_arn                   = aws_sqs_queue.metrics.arn
  function_name                      = aws_lambda_function.this["dispatch"].arn
  function_response_types            = ["ReportBatchItemFailures"]
  batch_size                         = 10
  maximum_batching_window_in_seconds = 20
  tags                               = local.mapping_tags

  scaling_config {
    maximum_concurrency = 2
  }
}

resource "aws_lambda_function_event_invoke_config" "dispatch" {
  function_name          = aws_lambda_function.this["dispatch"].function_name
  maximum_retry_attempts = 2

  # By then the next sweep has done the event's work.
  maximum_event_age_in_seconds = max(local.sweep_seconds, 900)

  destination_config {
    on_failure {
      destination = aws_sqs_queue.dead["events"].arn
    }
  }
}

locals {
  release = uuidv5("oid", jsonencode([
    aws_lambda_layer_version.config.arn,
    local.zips,
    [for function in aws_lambda_function.this : function.source_code_hash],
  ]))
}

resource "aws_lambda_invocation" "sweep" {
  count = var.sweep_on_apply ? 1 : 0

  function_name = aws_lambda_function.this["dispatch"].function_name
  triggers      = { release = local.release }

  input = jsonencode({
    version     = "0"
    id          = local.release
    source      = "aws.events"
    detail-type = "Scheduled Event"
    account     = local.account
    region      = local.region
    time        = timestamp()
    resources   = []
    detail      = {}
    afterApply  = true
  })

  # The time differs on every run, and is no reason for a sweep.
  lifecycle {
    ignore_changes = [input]
  }

  depends_on = [aws_lambda_event_source_mapping.queue]
}
