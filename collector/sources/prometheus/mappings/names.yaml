# Series that give the name of an address, best first. They serve every exporter at that address.
version: 1
groups:
  - device: "{internal_ip}"
    map: {kube_node_info: {name: device_name, label: node}}

  # For an exporter in a pod that has an address, or a host name, of its own
  - device: ["{pod_ip}", "{pod}"]
    only: {created_by_kind: DaemonSet}
    map: {kube_pod_info: {name: device_name, label: node}}

  - skip: {nodename: 'localhost(\..*)?'}
    map: {node_uname_info: {name: device_name, label: nodename}}

  - map: {sysName: {name: device_name, label: sysName}}
