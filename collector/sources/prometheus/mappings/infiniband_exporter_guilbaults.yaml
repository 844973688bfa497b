# github.com/guilbaults/infiniband-exporter. It has only ports that are up, so a dead link is unknown, not down.
version: 1
rank: 5
groups:
  - prefix: infiniband_
    node: {guid: "{local_guid}", description: "{local_name}", kind: "{component}", port: "{local_port}"}
    peer: {guid: "{remote_guid}", description: "{remote_name}", port: "{remote_port}"}
    skip: {local_name: .*Aggregation Node.*, remote_name: .*Aggregation Node.*}
    map:
      # ibqueryerrors prints a counter only once it is over zero.
      symbolerrorcounter_total: {name: symbol_errors, width: 16, saturates: true, zero_beside: width}
      portrcverrors_total: {name: crc_errors, width: 16, saturates: true, zero_beside: width}
      linkdownedcounter_total: {name: link_downs, width: 8, saturates: true, zero_beside: width}
      portxmitdiscards_total: {name: tx_discards, width: 16, saturates: true, zero_beside: width}
      portxmitwait_total: {name: xmit_wait_ticks, width: 32, saturates: true, zero_beside: width}
      # Words of four bytes
      portrcvdata_total: {name: rx_bytes, scale: 4, blanks: [4294967295]}
      portxmitdata_total: {name: tx_bytes, scale: 4, blanks: [4294967295]}
      portrcvpkts_total: rx_packets
      portxmitpkts_total: tx_packets
      width: [lanes, peer, {name: infiniband, values: {"*": 1}}]
