class profiles::ntp (String $server) {
  notify { "time from ${server}": }
}
