"""Made-up outputs in the layouts of real tools and drivers."""

ICE = """NIC statistics:
     rx_bytes: 10
     rx_packets: 1
     rx_queue_0_bytes: 10
     rx_bytes.nic: 7000
     rx_unicast.nic: 5
     rx_multicast.nic: 2
     rx_broadcast.nic: 1
     rx_crc_errors.nic: 21
     mac_local_faults.nic: 2
     rx_priority_3_xoff.nic: 40
     link_xoff_tx.nic: 6
"""
IONIC = """NIC statistics:
     rx_bytes: 10
     rx_csum_error: 3
     frames_rx_bad_fcs: 0
     octets_rx_ok: 7000
     frames_rx_pri_3: 5
     tx_pripause_3_1us_count: 250
     rx_pause_1us_count: 8
"""
IBSTAT = """CA 'mlx5_2'
\tCA type: MT4129
\tNumber of ports: 2
\tPort 1:
\t\tState: Down
\t\tPhysical state: Polling
\t\tRate: 10
\t\tLink layer: InfiniBand
\tPort 2:
\t\tState: Initializing
\t\tPhysical state: LinkUp
\t\tRate: 400
\t\tLink layer: InfiniBand
CA 'mlx5_3'
\tCA type: MT4129
\tPort 1:
\t\tState: Active
\t\tPhysical state: LinkUp
\t\tRate: 400
\t\tLink layer: InfiniBand
"""
IBSTATUS = """Infiniband device '{adapter}' port 1 status:
\tdefault gid:\t fe80:0000:0000:0000:0000:0000:0000:0001
\tbase lid:\t 0x5
\tstate:\t\t 4: ACTIVE
\tphys state:\t 5: LinkUp
\trate:\t\t {rate}
\tlink_layer:\t InfiniBand

"""
SONIC_FEC = """Last cached time was 2026-03-01T10:00:00
     IFACE    STATE    FEC_CORR    FEC_UNCORR    FEC_SYMBOL_ERR    FEC_PRE_BER    FLR(P) (Accuracy)    FEC_MAX_T
----------  -------  ----------  ------------  ----------------  -------------  -------------------  -----------
 Ethernet0        U   1,204,311             0         1,204,390       3.10e-10                    0          2.0
 Ethernet8        U      88,000         1,250            91,000       6.00e-05       7.00e-10 (91%)         15.0
Ethernet16        X           0             0                 0            N/A                    0         -1.0
"""
SONIC_COUNTERS = """    IFACE    STATE    RX_OK     RX_BPS    RX_UTIL    RX_ERR    RX_DRP    TX_OK    TX_ERR
---------  -------  -------  ---------  ---------  --------  --------  -------  --------
Ethernet0        U   12,000  1.20 MB/s      0.01%         0        31    9,000         0
"""
SONIC_HISTOGRAM = """admin@leaf3:~$ show interfaces counters fec-histogram Ethernet24
Symbol Errors Per Codeword      Codewords
----------------------------  -----------
BIN0                        5,000,000,000
BIN1                                  420
BIN2                                    0
"""
AOC = """\tIdentifier                                : 0x11 (QSFP28)
\tModule temperature                        : 35.00 degrees C / 95.00 degrees F
\tLaser tx bias current (Channel 1)         : 7.000 mA
\tLaser tx bias current (Channel 2)         : 7.000 mA
\tTransmit avg optical power (Channel 1)    : 0.0000 mW / -inf dBm
\tTransmit avg optical power (Channel 2)    : 0.0000 mW / -inf dBm
\tRcvr signal avg optical power(Channel 1)  : 1.0000 mW / 0.00 dBm
\tRcvr signal avg optical power(Channel 2)  : 1.0000 mW / 0.00 dBm
\tLaser tx power low alarm   (Chan 1)       : Off
"""
NDR = """Operational Info
----------------
State                           : Active
Physical state                  : LinkUp
Speed                           : IB-NDR
Width                           : 2x
FEC                             : Ethernet_Consortium_LL_50G_RS_FEC_PLR -(272,257+1)

Module Info
-----------
Cable Type                      : Optical Module (separated)
Voltage [mV]                    : 3300.0 [3100..3500]
Rx Power Current [dBm]          : 1.5,1.0 [-8..6]
Tx Power Current [dBm]          : 2.0,2.0 [-6..6]
Rx LOS [per lane]               : 0,0
Tx CDR LOL [per lane]           : 0,0

Physical Counters and BER Info
------------------------------
Time Since Last Clear [Min]     : 6000.0
Symbol Errors                   : 0
Symbol BER                      : 15E-255
Effective Physical Errors       : 35
Effective Physical BER          : 5E-16
Raw Physical Errors Per Lane    : 7000,3000
Raw Physical BER                : 1E-13
"""
SAMPLES = [ICE, IONIC, IBSTAT, IBSTATUS.format(adapter="mlx5_0", rate="400 Gb/sec (4X NDR)")]
SAMPLES += [SONIC_FEC, SONIC_COUNTERS, SONIC_HISTOGRAM, AOC, NDR]
