fabricwatch.v1.Column:
- bool saturates = 3
- string name = 1
- uint32 width = 2
fabricwatch.v1.Declaration:
- double interval_seconds = 3
- repeated .fabricwatch.v1.Column columns = 5
- repeated .fabricwatch.v1.Port ports = 4
- string agent_id = 7
- string boot_id = 6
- string device = 1
- string fabric = 2
- string rack = 9
- string role = 8
fabricwatch.v1.Port:
- string description = 5
- string domain = 6
- string module_serial = 4
- string name = 1
- string neighbor_device = 2
- string neighbor_port = 3
fabricwatch.v1.Report:
- bytes absent = 4
- fixed64 sample_time_ns = 2
- repeated fixed64 values = 3
- uint64 sequence = 1
fabricwatch.v1.StreamRequest:
- .fabricwatch.v1.Declaration declaration = 2
- .fabricwatch.v1.Report report = 3
- fixed64 send_time_ns = 1
fabricwatch.v1.StreamResponse:
- uint64 acknowledged_sequence = 1
fabricwatch.v1.TelemetryService:
- Stream(stream .fabricwatch.v1.StreamRequest) returns (stream .fabricwatch.v1.StreamResponse)
