locals {
  queues = {
    jobs      = { fifo = true, reader = "check" }
    discovery = { fifo = false, reader = "dispatch" }
  }

  read_queues = merge(aws_sqs_queue.work, { deliveries = aws_sqs_queue.deliveries })

  # "events" takes what EventBridge could not deliver to dispatch, and what dispatch failed on.
  dead_letter_queues = { jobs = true, discovery = false, events = false }
}

resource "aws_sqs_queue" "work" {
  for_each = local.queues

  name              = "${local.name}-${each.key}${each.value.fifo ? ".fifo" : ""}"
  fifo_queue        = each.value.fifo
  kms_master_key_id = local.key_arn
  tags              = var.tags

  # Each renewal is a billed KMS call for every sender and reader.
  kms_data_key_reuse_period_seconds = 3600

  # Lambda may hold a message through several throttled attempts, and advises six timeouts for that.
  visibility_timeout_seconds = 6 * local.functions[each.value.reader].timeout

  redrive_policy = jsonencode({
    deadLetterTargetArn = aws_sqs_queue.dead[each.key].arn
    maxReceiveCount     = 5
  })
}

# A job here only points at messages in the table, and the tick makes up for one that is lost. So none is kept long.
resource "aws_sqs_queue" "deliveries" {
  name                              = "${local.name}-deliveries.fifo"
  fifo_queue                        = true
  kms_master_key_id                 = local.key_arn
  kms_data_key_reuse_period_seconds = 3600
  message_retention_seconds         = 900
  visibility_timeout_seconds        = local.functions.check.timeout
  tags                              = var.tags
}

# CloudWatch charges by the call, so dispatch publishes the metrics of ten invocations of check in one.
resource "aws_sqs_queue" "metrics" {
  name                              = "${local.name}-metrics"
  kms_master_key_id                 = local.key_arn
  kms_data_key_reuse_period_seconds = 3600
  message_retention_seconds         = 900
  visibility_timeout_seconds        = local.functions.dispatch.timeout + 60
  tags                              = var.tags
}

resource "aws_sqs_queue" "dead" {
  for_each = local.dead_letter_queues

  name                      = "${local.name}-${each.key}-dead${each.value ? ".fifo" : ""}"
  fifo_queue                = each.value
  kms_master_key_id         = local.key_arn
  message_retention_seconds = 14 * 24 * 3600
  tags                      = var.tags
}

resource "aws_sqs_queue_policy" "dead_events" {
  queue_url = aws_sqs_queue.dead["events"].url

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "UndeliveredEvents"
      Effect    = "Allow"
      Principal = { Service = "events.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = aws_sqs_queue.dead["events"].arn
      Condition = { ArnEquals = { "aws:SourceArn" = [for rule in aws_cloudwatch_event_rule.this : rule.arn] } }
    }]
  })
}
