# Prints the paths of this host's Puppet certificate, its key and the CA's certificate.
require_relative 'settings'

puts JSON.generate(cert: Puppet[:hostcert], key: Puppet[:hostprivkey], ca: Puppet[:localcacert])
