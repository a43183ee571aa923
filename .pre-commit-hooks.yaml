- id: dormant-review
  name: dormant review
  description: Reports what to check in the staged changes.
  entry: dormant review --staged
  language: python
  additional_dependencies: [--constraint=constraints.txt] # pre-commit passes this to pip, which runs in this directory.
  pass_filenames: false
  always_run: true
  verbose: true # pre-commit hides the output of a hook that passes
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
