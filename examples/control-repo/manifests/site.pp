# encapi names the classes. These variables let hiera.yaml find the data of the node's role.
$enc_role_parts  = $enc_role[0].split('::')
$enc_role_path   = $enc_role_parts.join('/')
$enc_role_parent = $enc_role_parts[0, -2].join('/')
