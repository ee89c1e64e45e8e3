# Seeds encapi with a map of nodes, in one transaction. Written by `encapi module`.
# It needs Node.js on PATH, and ENCAPI_URL and ENCAPI_WRITE_TOKEN in the environment.

terraform {
  required_version = ">= 1.5"
  required_providers {
    external = {
      source  = "hashicorp/external"
      version = ">= 2.3.0, < 3.0.0"
    }
  }
}

variable "stack" {
  description = "The stack on the server that owns these nodes."
  type        = string
  default     = "default"
}

# `any`, because a map type would turn every parameter into the type of its neighbours.
variable "nodes" {
  description = "Certname => { role, environment, params, classes, take_from }. A `certname` attribute replaces the key."
  type        = any
}

variable "roles" {
  description = "Name => { description, default_params }. When given, nodes may use no other role."
  type        = any
  default     = null
}

variable "environments" {
  description = "When given, nodes may use no other environment."
  type        = list(string)
  default     = null
}

variable "gate" {
  description = "{ cobblerUrl, puppetdbUrl, waivers }. Runs the gate after the commit, and fails while it is closed."
  type        = any
  default     = null
}

locals {
  program = ["node", "${path.module}/encapi-tofu.cjs"]
  payload = base64gzip(format(
    "{\"nodes\":%s,\"roles\":%s,\"environments\":%s}",
    jsonencode([for certname, node in var.nodes : merge({ certname = certname }, node)]),
    var.roles == null ? "null" : jsonencode([for name, role in var.roles : merge({ name = name }, role)]),
    var.environments == null ? "null" : jsonencode([for name in var.environments : { name = name }]),
  ))
}

# A digest of what the stack owns. It depends on nothing, so it is read when the plan is made even
# if some values are not known until the apply. The commit is refused once it no longer holds.
data "external" "basis" {
  program = concat(local.program, ["basis"])
  query   = { stack = var.stack }
}

# The mark of the last commit while the server matches, otherwise a fresh one that names what differs.
data "external" "plan" {
  program = concat(local.program, ["plan"])
  query   = { stack = var.stack, payload = local.payload, basis = data.external.basis.result.basis }
}

check "notes" {
  assert {
    condition     = data.external.plan.result.notes == ""
    error_message = data.external.plan.result.notes
  }
}

# Never replaced, so only a destroy removes the nodes.
resource "terraform_data" "lifetime" {
  input = var.stack

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["node", "${path.module}/encapi-tofu.cjs"]
    command     = "destroy"
    environment = { ENCAPI_STACK = self.input }
  }
}

resource "terraform_data" "commit" {
  triggers_replace = { mark = data.external.plan.result.mark }
  depends_on       = [terraform_data.lifetime]

  provisioner "local-exec" {
    interpreter = local.program
    command     = "commit"
    # One variable holds at most 128 KB.
    environment = merge(
      { ENCAPI_STACK = var.stack, ENCAPI_MARK = data.external.plan.result.mark, ENCAPI_BASIS = data.external.basis.result.basis },
      { for index in range(15) : "ENCAPI_PAYLOAD_${index}" => substr(local.payload, index * 120000, 120000) },
    )
  }
}

data "external" "gate" {
  count      = var.gate == null ? 0 : 1
  program    = concat(local.program, ["gate"])
  query      = { options = jsonencode(var.gate) }
  depends_on = [terraform_data.commit]

  lifecycle {
    postcondition {
      condition     = self.result.open == "true"
      error_message = self.result.report
    }
  }
}

output "commit_id" {
  description = "Known once every node is being served. Depend on it to boot a host only then."
  value       = terraform_data.commit.id
}
