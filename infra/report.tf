# The bucket of snapshots and reports, and the schedule of the report function.
locals {
  # A key of one's own lets Logs use it only for the log groups that its policy names.
  reports = (var.report != null ? var.report : var.kms_key == null) ? 1 : 0

  bucket_arns = aws_s3_bucket.reports[*].arn
}

resource "aws_s3_bucket" "reports" {
  count = local.reports

  bucket_prefix = "${local.name}-r-"
  force_destroy = true
  tags          = var.tags
}

resource "aws_s3_bucket_public_access_block" "reports" {
  count = local.reports

  bucket                  = aws_s3_bucket.reports[0].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_server_side_encryption_configuration" "reports" {
  count = local.reports

  bucket = aws_s3_bucket_public_access_block.reports[0].bucket

  rule {
    bucket_key_enabled = true

    apply_server_side_encryption_by_default {
      sse_algorithm     = "aws:kms"
      kms_master_key_id = local.key_arn
    }
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "reports" {
  count = local.reports

  bucket = aws_s3_bucket.reports[0].id

  rule {
    id     = "unfinished uploads"
    status = "Enabled"

    filter {}

    abort_incomplete_multipart_upload {
      days_after_initiation = 1
    }
  }

  # A snapshot is written hourly, so one that expires is of a cluster that is no longer checked.
  dynamic "rule" {
    for_each = { "reports/daily/" = var.report_retention_days, "memory/daily/" = 9, "snapshots/" = 30 }

    content {
      id     = rule.key
      status = "Enabled"

      filter {
        prefix = rule.key
      }

      expiration {
        days = rule.value
      }
    }
  }
}

resource "aws_cloudwatch_event_rule" "report" {
  count = local.reports

  name                = "${local.name}-report"
  schedule_expression = "cron(7 ${var.report_hour} * * ? *)"
  tags                = var.tags
}

resource "aws_lambda_permission" "report" {
  count = local.reports

  statement_id  = "report"
  action        = "lambda:InvokeFunction"
  function_name = aws_lambda_function.this["report"].function_name
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.report[0].arn
}

resource "aws_cloudwatch_event_target" "report" {
  count = local.reports

  target_id = "report"
  rule      = aws_cloudwatch_event_rule.report[0].name
  arn       = aws_lambda_function.this["report"].arn

  depends_on = [aws_lambda_permission.report]
}

# So that there is a page from the start. This event sends no digest, and leaves no baseline.
resource "aws_lambda_invocation" "report" {
  count = var.sweep_on_apply ? local.reports : 0

  function_name = aws_lambda_function.this["report"].function_name
  input         = jsonencode({ vigil = "report", afterApply = true })
}
