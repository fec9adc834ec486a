"""The people stage and the resampler on a PyTorch device."""
