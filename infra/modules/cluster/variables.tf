variable "cluster_name" {
  description = "The cluster. Take it from the cluster's own resource or module, so that Terraform waits for that."
  type        = string
}

variable "role_arn" {
  description = "The role that reads it: the member role, or in the installation's own account its check_role_arn."
  type        = string
}

variable "packages" {
  description = "The folder that holds eks-vigil-relay.zip: a path, or s3://BUCKET/PREFIX in the cluster's region. By default the bundle's own dist."
  type        = string
  default     = null
}

# Not read off the cluster, since Terraform cannot count resources by one that does not exist yet.
variable "relay" {
  description = "Set it to false if the public endpoint is open to every address."
  type        = bool
  default     = true
}

variable "subnet_ids" {
  description = "Where the relay runs. By default, in the subnets that the cluster had when this was first applied."
  type        = set(string)
  default     = null
}

variable "dns_cidrs" {
  description = "Where the relay may send DNS queries. Narrow it to the VPC's own DNS servers, or to none if it has only Amazon's."
  type        = set(string)
  default     = ["0.0.0.0/0"]
}

variable "architecture" {
  description = "What the zip was built for. By default the bundle's."
  type        = string
  default     = null

  validation {
    condition     = contains(["x86_64", "arm64"], coalesce(var.architecture, "x86_64"))
    error_message = "The architecture is x86_64 or arm64."
  }
}

variable "permissions_boundary" {
  description = "A policy to bound the relay's role with."
  type        = string
  default     = null
}

variable "tags" {
  description = "For every resource."
  type        = map(string)
  default     = {}
}
