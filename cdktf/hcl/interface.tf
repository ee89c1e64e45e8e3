# Seeds encapi with a map of nodes, in one transaction. Written by `encapi module`.
# It needs Node.js on PATH, and ENCAPI_URL and ENCAPI_WRITE_TOKEN in the environment.

variable "stack" {
  description = "The stack on the server that owns these nodes."
  type        = string
  default     = "default"
}

# `any`, because a map type would turn every parameter into the type of its neighbours.
variable "nodes" {
  description = "Certname => { role, environment, params, classes, verbatim, take_from }. The role may be null, and classes a list that states their order. A `certname` attribute replaces the key."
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
  description = "{ cobblerUrl, cobblerScript, primaryNames, puppetdbUrl, exclude, waivers }. Runs the gate after the commit, and fails while it is closed."
  type        = any
  default     = null
}

locals {
  payload = base64gzip(format(
    "{\"nodes\":%s,\"roles\":%s,\"environments\":%s}",
    jsonencode([for certname, node in var.nodes : merge({ certname = certname }, node)]),
    var.roles == null ? "null" : jsonencode([for name, role in var.roles : merge({ name = name }, role)]),
    var.environments == null ? "null" : jsonencode([for name in var.environments : { name = name }]),
  ))
}

output "commit_id" {
  description = "Known once every node is being served. Depend on it to boot a host only then."
  value       = terraform_data.commit.id
}
