fabricwatch.v1.Column:
- bool saturates = 3
- string name = 1
- uint32 width = 2
fabricwatch.v1.Declaration:
- double interval_seconds = 3
- repeated .fabricwatch.v1.Column columns = 5
- repeated .fabricwatch.v1.Port ports = 4
- repeated string aliases = 10
- string agent_id = 7
- string boot_id = 6
- string device = 1
- string fabric = 2
- string rack = 9
- string role = 8
- string source = 11
fabricwatch.v1.Port:
- repeated string aliases = 7
- string description = 5
- string domain = 6
- string module_firmware = 10
- string module_part_number = 9
- string module_serial = 4
- string module_vendor = 8
- string name = 1
- string neighbor_device = 2
- string neighbor_port = 3
fabricwatch.v1.ProbeOffer:
- repeated .fabricwatch.v1.ProbingPort ports = 1
fabricwatch.v1.ProbePeer:
- double offered_ago_seconds = 4
- fixed64 membership = 3
- string address = 2
- string port = 1
fabricwatch.v1.ProbePlan:
- repeated .fabricwatch.v1.ProbePeer peers = 1
fabricwatch.v1.ProbingPort:
- string address = 2
- string name = 1
fabricwatch.v1.Report:
- bytes absent = 4
- fixed64 sample_time_ns = 2
- repeated fixed64 values = 3
- uint64 sequence = 1
fabricwatch.v1.StreamRequest:
- .fabricwatch.v1.Declaration declaration = 2
- .fabricwatch.v1.ProbeOffer probe_offer = 4
- .fabricwatch.v1.Report report = 3
- fixed64 send_time_ns = 1
fabricwatch.v1.StreamResponse:
- .fabricwatch.v1.ProbePlan probe_plan = 2
- uint64 acknowledged_sequence = 1
fabricwatch.v1.TelemetryService:
- Stream(stream .fabricwatch.v1.StreamRequest) returns (stream .fabricwatch.v1.StreamResponse)
