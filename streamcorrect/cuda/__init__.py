"""NVIDIA's driver, called directly. It needs neither PyTorch nor the CUDA toolkit."""
