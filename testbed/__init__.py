"""What tests and benchmarks share: throwaway servers, the service as processes, repositories."""
