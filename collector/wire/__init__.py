"""The native gRPC protocol: generated stubs, encoding and the streaming client."""
