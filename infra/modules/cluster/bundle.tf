locals {
  # scripts/package overrides this in each bundle.
  bundled_architecture = "x86_64"

  architecture = coalesce(var.architecture, local.bundled_architecture)
  packages     = coalesce(var.packages, "${path.module}/../../../dist")
}
