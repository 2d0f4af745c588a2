"""What a wheel or a binary holds and needs. Nothing in one is ever run or unpacked."""
