"""The features of the file model behind `scan`, from each file's whole history up to a release."""
