# Declares a stack of encapi, which is written in one transaction. Written by `encapi module` of encapi ENCAPI_VERSION.
# It needs the provider (`encapi provider install`), and ENCAPI_URL and ENCAPI_WRITE_TOKEN in the environment.

terraform {
  required_version = ">= 1.5"

  required_providers {
    encapi = {
      source  = "encapi.internal/encapi/encapi"
      version = ">= ENCAPI_VERSION"
    }
    external = {
      source  = "hashicorp/external"
      version = ">= 2.3.0, < 3.0.0"
    }
  }
}

variable "stack" {
  description = "The stack on the server that owns these nodes. Give each state and each call of the module its own."
  type        = string
  default     = "default"
}

# `any`, because a map type would turn every parameter into the type of its neighbours.
variable "nodes" {
  description = "Certname => { role, environment, params, classes, verbatim, send_class_params, enc_variables, exact, take_from }. The role may be null, and classes a list that states their order. A `certname` attribute replaces the key."
  type        = any
  default     = {}
}

variable "groups" {
  description = "Name => { description, match, priority, admit, params, classes, take_from }. A group may reach the nodes of any stack."
  type        = any
  default     = {}
}

variable "roles" {
  description = "Name => { description, default_params, classes, take_from }. When given, nodes may use no other role."
  type        = any
  default     = null
}

variable "environments" {
  description = "When given, nodes may use no other environment."
  type        = list(string)
  default     = null
}

variable "not_secret" {
  description = "Names of parameters, or of keys in them, whose values only look like secrets, or are only marked as sensitive."
  type        = list(string)
  default     = null
}

variable "gate" {
  description = "{ cobblerUrl, cobblerScript, primaryNames, puppetdbUrl, exclude, waivers }. Runs the gate after the commit, and fails while it is closed."
  type        = any
  default     = null
}

# tofu tells a provider nothing of what is sensitive, so the module finds those fields. Indexing keeps the mark of a map on its
# items. `issensitive` came with Terraform 1.8, and before 1.7 `nonsensitive` failed on any other value.
locals {
  records = flatten([
    for section in [var.nodes, var.groups, var.roles] : [
      for name in try(nonsensitive(sensitive(keys(section))), []) : { fields = section[name] }
    ]
  ])
  class_maps = flatten([
    for record in local.records : try(
      [for index in range(nonsensitive(sensitive(length(concat(record.fields.classes, []))))) : { classes = record.fields.classes[index] }],
      [{ classes = record.fields.classes }],
      [],
    )
  ])
  value_maps = concat(
    [for record in local.records : { field = "params", values = try(record.fields.params, record.fields.default_params, {}) }],
    flatten([
      for map in local.class_maps : [
        for name in try(nonsensitive(sensitive(keys(map.classes))), []) : { field = "classes.${name}", values = map.classes[name] }
      ]
    ]),
  )
  values = flatten([
    for map in local.value_maps : try(
      [for name in nonsensitive(sensitive(keys(map.values))) : { field = "${map.field}.${name}", value = map.values[name] }],
      [{ field = map.field, value = map.values }],
    )
  ])
  sensitive_fields = distinct([
    for each in local.values : each.field
    if try(issensitive(jsonencode(each.value)), can(nonsensitive(jsonencode(each.value))) && !can(nonsensitive("")))
  ])
}

resource "encapi_stack" "this" {
  name             = var.stack
  nodes            = var.nodes
  groups           = var.groups
  roles            = var.roles
  environments     = var.environments
  not_secret       = var.not_secret
  sensitive_fields = length(local.sensitive_fields) > 0 ? nonsensitive(sensitive(local.sensitive_fields)) : null
}

locals {
  # `encapi module --with-gate` writes this file.
  gate_program = "${path.module}/encapi-tofu.cjs"
}

data "external" "gate" {
  count      = var.gate == null ? 0 : 1
  program    = fileexists(local.gate_program) ? ["node", local.gate_program] : ["encapi", "tofu-gate"]
  query      = { options = jsonencode(var.gate) }
  depends_on = [encapi_stack.this]

  lifecycle {
    postcondition {
      condition     = self.result.open == "true"
      error_message = self.result.report
    }
  }
}

output "encapi_version" {
  description = "The release of encapi that wrote this module. The server must not be older."
  value       = "ENCAPI_VERSION"
}

output "commit_id" {
  description = "Known once every node is being served. Depend on it to boot a host only then."
  value       = encapi_stack.this.revision
}

output "mark" {
  description = "Changes whenever the server differs from the configuration."
  value       = nonsensitive(sensitive(sha256(jsonencode([encapi_stack.this.nodes, encapi_stack.this.groups, encapi_stack.this.roles]))))
}
