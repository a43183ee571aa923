"""The scripts that fit the pretrained weights. Run one as `python -m tools.train.NAME --help`."""
