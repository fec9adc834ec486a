"""Training the heads that read down, the field of view and the kind of picture from the frozen stem."""
