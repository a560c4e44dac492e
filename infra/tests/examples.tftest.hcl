mock_provider "aws" {
  source = "./tests/mocks"

  mock_data "aws_organizations_organization" {
    defaults = {
      id                = "o-abcdefghij"
      master_account_id = "999900001111"
      roots             = [{ id = "r-abcd", arn = "", name = "Root", policy_types = [] }]
    }
  }

  mock_data "aws_eks_cluster" {
    defaults = {
      vpc_config = [{
        cluster_security_group_id = "sg-cluster"
        endpoint_private_access   = true
        endpoint_public_access    = false
        public_access_cidrs       = []
        security_group_ids        = []
        subnet_ids                = []
        vpc_id                    = "vpc-1"
      }]
    }
  }
}

variables {
  packages = "s3://releases/v1"
}

run "single_account" {
  module {
    source = "./examples/single-account"
  }

  variables {
    clusters = ["prod"]
  }

  assert {
    condition     = aws_eks_access_entry.vigil["prod"].kubernetes_groups == toset([yamldecode(split("\n---\n", file("kubernetes/rbac.yaml"))[1]).subjects[0].name])
    error_message = "The access entry's group is not the one that rbac.yaml binds."
  }
}

# The config names a topic that does not exist yet, and that uses the module's key: it must still plan and apply.
run "organization" {
  module {
    source = "./examples/organization"
  }

  variables {
    regions = ["us-east-1"]
    shadow  = true
    emails  = ["ops@example.com"]
  }

  assert {
    condition     = length(aws_sns_topic_subscription.pager) == 1 && aws_cloudformation_stack_set.members.parameters.ForwardEvents == "true"
    error_message = "Nobody would get a page, or no event would be forwarded."
  }

  assert {
    condition     = contains(aws_cloudformation_stack_instances.members.regions, aws_cloudformation_stack_set.members.parameters.HomeRegion)
    error_message = "No stack would make the member role."
  }

  assert {
    condition     = toset(keys(aws_cloudformation_stack_set.members.parameters)) == toset(keys(yamldecode(module.vigil.member_template).Parameters))
    error_message = "The StackSet's parameters are not the template's."
  }

  assert {
    condition     = aws_cloudformation_stack_set.members.call_as == "DELEGATED_ADMIN"
    error_message = "An account other than the management account must call as a delegated administrator."
  }

  assert {
    condition = alltrue([for preferences in [aws_cloudformation_stack_set.members.operation_preferences, aws_cloudformation_stack_instances.members.operation_preferences] :
      [for each in preferences : [each.failure_tolerance_percentage, each.max_concurrent_percentage, each.region_concurrency_type]] == [[100, 100, "PARALLEL"]]
    ])
    error_message = "An operation would go one account at a time, or stop at the first failure."
  }
}

run "organization_with_an_operator" {
  module {
    source = "./examples/organization"
  }

  variables {
    regions           = ["us-east-1"]
    operator_role_arn = "arn:aws:iam::111122223333:role/ops-*"
    external_id       = "blue"
    shadow            = false
  }

  assert {
    condition = (
      aws_cloudformation_stack_set.members.parameters.OperatorRoleArn == "arn:aws:iam::111122223333:role/ops-*" &&
      aws_cloudformation_stack_set.members.parameters.ExternalId == "blue"
    )
    error_message = "The member role does not trust the operator, or takes any external id."
  }
}



run "private_endpoints" {
  module {
    source = "./examples/private-endpoints"
  }

  variables {
    network    = "blue"
    subnet_ids = ["subnet-1"]
    clusters   = ["prod"]
  }

  assert {
    condition     = aws_vpc_security_group_ingress_rule.endpoint["prod"].security_group_id == "sg-cluster" && output.table_name == "eks-vigil-blue"
    error_message = "The cluster's endpoint is not opened to an installation named for its network."
  }
}
