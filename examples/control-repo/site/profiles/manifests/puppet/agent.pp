class profiles::puppet::agent (String $version = 'latest', Boolean $openvox_enable = false) {
  notify { "agent ${version}, OpenVox ${openvox_enable}": }
}
