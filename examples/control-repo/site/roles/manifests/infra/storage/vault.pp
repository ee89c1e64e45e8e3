class roles::infra::storage::vault {
  notify { "vault in ${environment}": }
}
