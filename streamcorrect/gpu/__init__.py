"""The resampler and the student on a PyTorch device."""
