"""Converting public benchmarks' files to samples."""
