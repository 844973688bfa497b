# The node_exporter with a collector for Amazon's EFA, from github.com/awslabs/awsome-distributed-training
version: 1
rank: 1
groups:
  - prefix: node_amazonefa_
    on_host: true
    adapter: "{device}"
    port: "{port}"
    map:
      rx_bytes: rx_bytes
      tx_bytes: tx_bytes
      rx_pkts: rx_packets
      tx_pkts: tx_packets
      rx_drops: rx_discards
      retrans_pkts: retransmissions
      retrans_timeout_events: {name: ack_timeouts, sum: true}
      unresponsive_remote_events: {name: ack_timeouts, sum: true}
