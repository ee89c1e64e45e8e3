# Seeds encapi with a map of nodes, in one transaction. Written by `encapi module` of encapi ENCAPI_VERSION.
# It needs sh and curl, and ENCAPI_URL and ENCAPI_WRITE_TOKEN in the environment.
# Do not give it depends_on: tofu could then neither ask the server for the plan, nor destroy one VM and keep the nodes.

variable "stack" {
  description = "The stack on the server that owns these nodes. Give each state and each call of the module its own."
  type        = string
  default     = "default"
}

# `any`, because a map type would turn every parameter into the type of its neighbours.
variable "nodes" {
  description = "Certname => { role, environment, params, classes, verbatim, send_class_params, enc_variables, take_from }. The role may be null, and classes a list that states their order. A `certname` attribute replaces the key."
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

variable "gate" {
  description = "{ cobblerUrl, cobblerScript, primaryNames, puppetdbUrl, exclude, waivers }. Runs the gate after the commit, and fails while it is closed."
  type        = any
  default     = null
}

# Indexing, unlike iterating, keeps the mark of a sensitive map on its items. lookup() and try() are not used on a
# record, because they wait until all of it is known.
locals {
  lists_roles = nonsensitive(sensitive(var.roles != null))
  roles       = [{}, var.roles][local.lists_roles ? 1 : 0]
  records = merge(
    { for key, _ in var.nodes : "node ${key}" => merge({ certname = key }, var.nodes[key]) },
    { for key, _ in var.groups : "group ${key}" => merge({ name = key }, var.groups[key]) },
    { for key, _ in local.roles : "role ${key}" => merge({ name = key }, local.roles[key]) },
  )

  # For each record, the names of its fields that hold a map or a list of values.
  maps = {
    for key, record in local.records : key => [
      for field in keys(record) : field
      if contains(["params", "default_params", "classes"], field) ? !can(tostring(record[field])) : false
    ]
  }

  # Each record as flat fields, such as params.rack, for tofu's own diff. A sensitive value stays out of it.
  hidden = "(sensitive value)"
  fields = {
    for key, record in local.records : key => {
      for field, value in merge(
        { for field in keys(record) : field => record[field] if !contains(local.maps[key], field) },
        [for map in local.maps[key] : { for name, _ in record[map] : "${map}.${name}" => record[map][name] }]...
      ) : field => [value, local.hidden][is_sensitive(value) ? 1 : 0]
    }
  }

  # The server plans a value that is `late` as if it stayed as it is. So while some values are known only after the
  # apply, the plan still checks and shows the rest.
  late = "\u0000late"
  views = {
    plan = local.records
    outline = {
      for key, record in local.records : key => merge(record, {
        for map in local.maps[key] : map => { for name, _ in record[map] : name => local.late } if map != "classes"
      })
    }
    names = {
      for key, record in local.records : key => merge(record, {
        for field in keys(record) : field => local.late if contains(["params", "default_params", "classes", "match"], field)
      })
    }
  }

  holds_sensitive = anytrue([for fields in local.fields : anytrue([for value in fields : value == local.hidden])])
  sensitive = merge(
    { plan = [for fields in local.fields : [for field, value in fields : field if value == local.hidden]] },
    {
      for view in ["outline", "names"] : view => [
        for record in local.views[view] : [for field in keys(record) : field if is_sensitive(record[field])]
        if is_sensitive(record)
      ]
    },
  )

  payloads = {
    for view, records in local.views : view => base64gzip(jsonencode({
      nodes        = [for key, record in records : record if startswith(key, "node ")]
      groups       = [for key, record in records : record if startswith(key, "group ")]
      roles        = local.lists_roles ? [for key, record in records : record if startswith(key, "role ")] : null
      environments = var.environments == null ? null : [for name in var.environments : { name = name }]
      sensitive    = toset(flatten(local.sensitive[view]))
    }))
  }
}

output "encapi_version" {
  description = "The release of encapi that wrote this module. The server must not be older."
  value       = "ENCAPI_VERSION"
}

output "commit_id" {
  description = "Known once every node is being served. Depend on it to boot a host only then."
  value       = terraform_data.commit.id
}
