"""The pretrained models, the generic model for tables, learner pipelines, and model files.

The JSON files in this directory are the pretrained weights, which the scripts in tools/train write.
"""
